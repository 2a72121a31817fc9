# docs/install.md says how to use this.
name: lullbot

services:
  lullbot:
    build: .
    restart: unless-stopped
    stop_grace_period: 20s
    env_file:
      - { path: .env, required: false }
    volumes:
      - bot:/bot
    healthcheck:
      test: [CMD, lullbot, health]
      interval: 30s
      timeout: 10s
      start_period: 30s

  # HTTPS for webhooks. It runs only with `--profile https`, and needs DOMAIN.
  https:
    profiles: [https]
    image: caddy:2
    command: [caddy, reverse-proxy, --from, "${DOMAIN:-}", --to, "lullbot:8791"]
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    volumes:
      - certificates:/data

volumes:
  bot:
    name: lullbot
  certificates:
