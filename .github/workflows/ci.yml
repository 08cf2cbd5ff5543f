# Tests every change. On a tag, it also publishes the static binaries and the server's image.
#
# Each action is pinned to a commit, because whoever owns a tag can move it. Dependabot proposes newer ones.
name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]
  # An advisory can appear while the code stays as it is.
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

jobs:
  test:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: Swatinem/rust-cache@6323deb102c322ba6fcbdcafc7e3dddab59af2b6 # v2.9.2
        with:
          save-if: ${{ github.ref == 'refs/heads/main' }}
      - run: cargo fmt --check
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: cargo test --locked

  dependencies:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: EmbarkStudios/cargo-deny-action@91bf2b620e09e18d6eb78b92e7861937469acedb # v2.0.17
        with:
          command: check
          command-arguments: advisories licenses bans sources

  build:
    needs: test
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: docker/setup-buildx-action@37fe631027851001ddb9b187196cc803df7f5f0e # v4.3.0
      - uses: docker/build-push-action@53b7df96c91f9c12dcc8a07bcb9ccacbed38856a # v7.3.0
        env:
          # The release takes every artifact, and the build record is not meant for it.
          DOCKER_BUILD_RECORD_UPLOAD: "false"
        with:
          context: .
          tags: olmcat:${{ matrix.arch }}
          load: true
          provenance: false
          # Only `mode=max` keeps the layer in which the Dockerfile compiles the dependencies.
          cache-from: type=gha,scope=${{ matrix.arch }}
          cache-to: type=gha,scope=${{ matrix.arch }},mode=max
      - name: Take the static binary from the image, and try it
        run: |
          docker cp "$(docker create "olmcat:$ARCH"):/bin/olmcat" "olmcat-linux-$ARCH"
          "./olmcat-linux-$ARCH" validate catalogs
          if [ "$ARCH" = amd64 ]; then "./olmcat-linux-$ARCH" man --out man1 && tar -czf olmcat-man.tar.gz man1; fi
          docker save "olmcat:$ARCH" | gzip > "olmcat-image-$ARCH.tar.gz"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.arch }}
          path: olmcat-*

  tag:
    if: startsWith(github.ref, 'refs/tags/')
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Check that the tag names the version in Cargo.toml
        run: |
          version=$(cargo metadata --no-deps --format-version 1 | jq -er '.packages[] | select(.name == "olmcat").version')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but the version in Cargo.toml calls for v$version."
            exit 1
          fi

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [build, dependencies, tag]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          merge-multiple: true
      - name: Push the images that were tried, under one name for both platforms
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # The name of an image must be in lower case.
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for arch in amd64 arm64; do
            docker load --input "olmcat-image-$arch.tar.gz"
            docker tag "olmcat:$arch" "$image-$arch"
            docker push "$image-$arch"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes olmcat-*
