# What only the real internet can tell: whether the pins still hold, and whether the published images work.
name: upstream

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  GITHUB_TOKEN: ${{ github.token }}

jobs:
  pins:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: make check-pins

  published-images:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        train: [release-1.12, release-1.13, release-1.14]
    env:
      CAPM3RELEASEBRANCH: ${{ matrix.train }}
    steps:
      - uses: actions/checkout@v4
      - run: ./devenv-cli up --platform fake --controllers all
      - run: ./devenv-cli provision cluster
      - run: ./devenv-cli verify --cluster
      - if: failure()
        run: ./devenv-cli logs --bundle bundle.tar.gz
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: bundle-${{ matrix.train }}
          path: bundle.tar.gz
