# SPDX-License-Identifier: GPL-2.0
name: test
on: [push, pull_request]
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:bookworm
    timeout-minutes: 90
    env:
      CACHE: /var/cache/wholestack
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make zstd
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - uses: actions/cache@v4
        with:
          path: |
            /var/cache/wholestack/download
            /var/cache/wholestack/ccache
          key: wholestack-${{ github.sha }}
          restore-keys: wholestack-
      - run: make lint
      - run: make test STRICT=1
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: |
            out/junit.xml
            out/log

  arm64:
    runs-on: ubuntu-latest
    container: debian:bookworm
    timeout-minutes: 120
    env:
      CACHE: /var/cache/wholestack
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make zstd
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - run: make test ARCH=arm64 STRICT=1
