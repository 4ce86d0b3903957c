# Evenhand on Postgres, for one machine: docker compose up --build --wait
# See docs/operations/deploying.md before you publish it on any other address.

services:
  evenhand:
    build: .
    environment:
      EVENHAND_DATABASE: postgres://evenhand@postgres/evenhand
      PGPASSWORD: &password ${POSTGRES_PASSWORD:-evenhand}
      EVENHAND_NO_AUTH: "true"
    ports:
      - 127.0.0.1:8080:8080
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: evenhand
      POSTGRES_PASSWORD: *password
    volumes:
      - log:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, evenhand]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  log:
