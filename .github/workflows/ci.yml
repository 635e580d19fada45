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
        command: [.ci/run, make test-long, make test-race, make test-images, make test-caches]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version-file: tools/go.mod}
      - if: matrix.command == 'make test-caches'
        uses: mamba-org/setup-micromamba@v2
      - run: ${{ matrix.command }}

  dagger:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-go@v6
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
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./
        with:
          source: images
          engine: ${{ matrix.engine }}
          artifact: images-${{ matrix.engine }}
