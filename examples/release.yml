# From a pull request to a signed release. Copy this to .github/workflows/release.yml, and put in your registry and your
# fork of Layerproof. It is for a project with an image named app.
name: Release

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

env:
  REGISTRY: registry.example
  IMAGE: registry.example/team/app

jobs:
  # A pull request is built and checked, and gets a comment with what changed in size.
  check:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      - uses: YOUR-FORK/layerproof@main
        with:
          engine: buildkit
          platforms: linux/amd64
          comment: true

  # A commit on main is built and checked on a runner of each architecture.
  build:
    if: github.ref == 'refs/heads/main'
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      - id: metadata
        uses: docker/metadata-action@dc802804100637a589fabce1cb79ff13a1411302 # v6.2.0
        with:
          images: ${{ env.IMAGE }}
      - uses: YOUR-FORK/layerproof@main
        with:
          engine: buildkit
          images: app
          platforms: linux/${{ matrix.architecture }}
          labels: ${{ steps.metadata.outputs.labels }}
          artifact: platform-${{ matrix.architecture }}
          upload-archives: true

  # The two become one image, which is signed and tagged with its commit.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write # for keyless signing
    steps:
      - uses: docker/login-action@4907a6ddec9925e35a0a9e82d7399ccc52663121 # v4.1.0
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ vars.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - uses: YOUR-FORK/layerproof@main
        with:
          images: app
          join: platform-*
          platforms: linux/amd64,linux/arm64
          tags: ${{ env.IMAGE }}:sha-${{ github.sha }}
          publish: true
          sign: true
          publish-flags: --require-contract

  # A version tag names the image that its commit already has. Nothing is built, so users get the bytes that were checked.
  promote:
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    steps:
      - uses: docker/login-action@4907a6ddec9925e35a0a9e82d7399ccc52663121 # v4.1.0
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ vars.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - id: metadata
        uses: docker/metadata-action@dc802804100637a589fabce1cb79ff13a1411302 # v6.2.0
        with:
          images: ${{ env.IMAGE }}
          tags: type=semver,pattern={{version}}
      - id: published
        run: |
          digest=$(skopeo inspect --no-tags --format '{{.Digest}}' "docker://$IMAGE:sha-$GITHUB_SHA")
          echo "digest=$digest" >> "$GITHUB_OUTPUT"
      - uses: YOUR-FORK/layerproof@main
        with:
          promote: ${{ env.IMAGE }}@${{ steps.published.outputs.digest }}
          tags: ${{ steps.metadata.outputs.tags }}
          publish-flags: |
            --verify-identity=https://github.com/${{ github.repository }}/.github/workflows/release.yml@refs/heads/main
            --verify-issuer=https://token.actions.githubusercontent.com
