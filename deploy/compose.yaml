# Set POSTGRES_PASSWORD (letters and digits) and CANDLES (a folder), then: docker compose up --build
name: cvn

x-cvn: &cvn
  build: ..
  image: cvn-assets
  init: true
  restart: unless-stopped
  environment:
    CVN_DATABASE_URL: postgresql://cvn:${POSTGRES_PASSWORD:?}@postgres/cvn
    CVN_BROKER_URL: redis://redis:6379/0
    CVN_ALERT_URLS: ${CVN_ALERT_URLS:-}
  volumes:
    - study:/study
    - ./cvn.toml:/config/cvn.toml:ro
    - ${CANDLES:?}:/config/candles:ro
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  webserver:
    <<: *cvn
    command: [cvn, serve, webserver, --config, /config/cvn.toml, --host, 0.0.0.0]
    ports: ["127.0.0.1:3000:3000"]

  daemon:
    <<: *cvn
    command: [cvn, serve, daemon, --config, /config/cvn.toml]
    # The image's check asks the webserver, whose Deployment page shows the daemon's health.
    healthcheck: { disable: true }

  worker:
    <<: *cvn
    command: [cvn, serve, worker, --config, /config/cvn.toml, --workers, "1"]
    deploy: { replicas: 2 }
    healthcheck: { disable: true }

  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: cvn
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cvn]
      interval: 5s

  redis:
    image: redis:7-bookworm
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  study:
  database:
