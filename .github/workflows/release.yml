name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-22.04, architecture: x86_64 }
          - { runner: ubuntu-22.04-arm, architecture: aarch64 }
    runs-on: ${{ matrix.runner }}
    env:
      NAME: lullbot-${{ github.ref_name }}-${{ matrix.architecture }}-linux
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo test --locked
      - run: cargo build --locked --release
      - name: Pack
        run: |
          mkdir -p "$NAME/completions"
          cp -r target/release/lullbot README.md LICENSE docs packaging data/lullbot.example.toml "$NAME"
          for shell in bash zsh fish; do
            "$NAME/lullbot" completions "$shell" > "$NAME/completions/lullbot.$shell"
          done
          tar czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.NAME }}
          path: ${{ env.NAME }}.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
