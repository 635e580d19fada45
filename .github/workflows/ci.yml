name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        command: [.ci/run, make test-long, make test-race, make test-images, make test-caches, make test-docker, make test-registries]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with: {go-version-file: tools/go.mod}
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
      - run: ${{ matrix.command }}

  dagger:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with: {go-version-file: tools/go.mod}
      - name: Install Dagger
        run: |
          version=$(jq -r .engineVersion dagger.json)
          curl -fsSL https://dl.dagger.io/dagger/install.sh | BIN_DIR=$RUNNER_TEMP/bin DAGGER_VERSION=${version#v} sh
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - run: make test-dagger

  images:
    strategy:
      fail-fast: false
      matrix:
        engine: [dagger, buildkit]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: ./
        with:
          source: images
          engine: ${{ matrix.engine }}
          artifact: images-${{ matrix.engine }}
