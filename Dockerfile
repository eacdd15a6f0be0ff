FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin minium

FROM debian:bookworm-slim
RUN useradd --system minium && install -d -o minium -m 700 /data
COPY --from=build /source/target/release/minium /usr/local/bin/
USER minium
VOLUME /data
WORKDIR /data
EXPOSE 6379
# Protected mode stays on: other machines get in once there is a password.
ENTRYPOINT ["minium", "--bind", "* -::*"]
