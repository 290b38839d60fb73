name: check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/devenv
          key: devenv-${{ hashFiles('devenv/pins/**', 'vm-setup/**') }}
      # `make check-host` is left out, because its test machines need cgroup v1.
      - run: make check
