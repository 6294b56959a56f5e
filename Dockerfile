FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
RUN cargo build --locked --release --package downpour

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /data downpour
COPY --from=build /source/target/release/downpour /usr/local/bin/downpour
COPY LICENSE /usr/share/doc/downpour/LICENSE
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["downpour"]
CMD ["--help"]
