FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin chaintally

FROM debian:bookworm-slim
# openssh-client is for jobs that use SFTP, tzdata for `time_zone`, and curl for the health check.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl openssh-client tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 8645 --home-dir /var/lib/chaintally --create-home chaintally
COPY --from=build /src/target/release/chaintally /usr/local/bin/
USER chaintally
WORKDIR /var/lib/chaintally
EXPOSE 8645
HEALTHCHECK CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8645/healthz"]
ENTRYPOINT ["chaintally"]
CMD ["run"]
