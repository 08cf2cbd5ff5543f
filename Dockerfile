# olmcat alone on `scratch`. docs/deploy.md shows how to add a catalog.
ARG RUST_IMAGE=rust:1.95

FROM ${RUST_IMAGE} AS build
WORKDIR /src
ENV RUSTFLAGS="-C target-feature=+crt-static"

# The dependencies get a layer of their own, which a change to the source does not rebuild.
COPY Cargo.toml Cargo.lock ./
RUN mkdir -p src benches/compare \
 && echo 'fn main() {}' | tee src/main.rs benches/compare/main.rs build.rs >/dev/null \
 && cargo build --release --locked --target host-tuple

COPY askama.toml build.rs ./
COPY docs/findings.md docs/
COPY migrations migrations
COPY proto proto
COPY src src
RUN touch build.rs src/main.rs \
 && cargo build --release --locked --target host-tuple \
 && install -D "target/$(rustc --print host-tuple)/release/olmcat" /out/bin/olmcat \
 && for name in grpc_health_probe opm registry-server; do ln -s olmcat "/out/bin/$name"; done \
 && install -d -m 1777 /out/tmp /out/tmp/cache /out/catalog \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=build /out/ /
ENV PATH=/bin OLMCAT_SOURCE=/catalog/index.db,/configs
USER 1001
EXPOSE 50051
ENTRYPOINT ["/bin/olmcat"]
CMD ["serve"]
