# newcomer on PostgreSQL, with the example storefront. See docs/storefront.md.
name: newcomer

services:
  newcomer:
    build:
      context: .
      args: {EXTRAS: "${NEWCOMER_EXTRAS:-}"}
    command:
      - serve
      - shop.newcomer
      - --host=0.0.0.0
      - --state=postgresql://newcomer@postgres/newcomer
      - --allow-origin=${SHOP_ORIGIN:-http://127.0.0.1:8080}
      - --refit=24h
    environment:
      NEWCOMER_API_KEY: ${NEWCOMER_API_KEY:?Set it in .env to a long secret}
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in .env to a long secret}
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["model:/var/lib/newcomer"]
    depends_on:
      postgres: {condition: service_healthy}
    init: true
    restart: unless-stopped
    stop_grace_period: 30s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: newcomer
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["store:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=newcomer]
      interval: 5s
      retries: 12
    restart: unless-stopped

  storefront:
    profiles: [example]
    image: python:3.12-slim
    user: nobody
    command:
      - python
      - /storefront/server.py
      - --host=0.0.0.0
      - --service=http://newcomer:8000
      - --public=http://127.0.0.1:8000
    environment:
      NEWCOMER_API_KEY: ${NEWCOMER_API_KEY}
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./examples/storefront:/storefront:ro"]
    depends_on:
      newcomer: {condition: service_healthy}
    init: true

volumes:
  model:
  store:
