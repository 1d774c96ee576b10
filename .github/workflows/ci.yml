name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.command }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    container:
      image: debian:12
      options: --init --shm-size=1g
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/run
          - make test-versions VERSIONS=16
          - make test-versions VERSIONS=17
          - make test-versions VERSIONS=18
          - make test ARGS="test/engines test/large"
          - make deb dist
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: ${{ matrix.command }}
