name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    # Its PostgreSQL is 15 and its libpqxx 6.4, the oldest that are supported.
    container: debian:12
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: PostgreSQL 15, libpqxx 6.4, lint
            run: .ci/run
          - name: PostgreSQL 16 and 17, libpqxx 7
            run: make test-matrix PARTS='extension-16 client-16 extension-17 client-17'
          - name: PostgreSQL 18, libpqxx 8, upgrade from 15
            run: make test-matrix PARTS='extension-18 client-18 upgrade'
          - name: PgBouncer
            run: make test-pgbouncer
          - name: Valgrind
            run: make test-valgrind
          - name: ASan and UBSan
            run: make test-asan
          - name: TSan
            run: make test-tsan
    steps:
      - run: apt-get update -q && apt-get install -y -q --no-install-recommends bzip2 ca-certificates git make
      - uses: actions/checkout@v4
      - run: make deps
      - if: contains(matrix.run, 'test-matrix')
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ${{ matrix.run }}
      - if: failure()
        run: find . -name regression.diffs -exec cat {} +
