FROM rust:1.95-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --features kubernetes --bin evenhand

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --no-create-home evenhand && install -d -o evenhand /var/lib/evenhand
COPY --from=build /src/target/release/evenhand /usr/local/bin/
USER 10001
# Without EVENHAND_DATABASE, the log is a SQLite file here.
WORKDIR /var/lib/evenhand
ENV EVENHAND_LISTEN=0.0.0.0:8080
EXPOSE 8080
# The image has no curl, and bash can open a connection.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["bash", "-c", \
    "exec 3<>/dev/tcp/127.0.0.1/${EVENHAND_LISTEN##*:} && printf 'GET /readyz HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n' >&3 && read -r _ status _ <&3 && [ \"$status\" = 200 ]"]
ENTRYPOINT ["evenhand"]
CMD ["serve"]
