FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /installed

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 lullbot \
    && install -d -o lullbot -m 700 /bot
COPY --from=build /installed/bin/lullbot /usr/local/bin/
USER lullbot
WORKDIR /bot
VOLUME /bot
ENTRYPOINT ["lullbot"]
CMD ["run"]
