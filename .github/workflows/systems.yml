# The distributions that the README names. Each runs in a container, and so on the runner's kernel and without systemd.
name: systems

on:
  schedule:
    - cron: "43 3 * * 1"
  pull_request:
    paths: [devenv-cli, devenv/pins/**, devenv/helper/**, playbooks/**, vm-setup/**, .github/workflows/systems.yml]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  labs:
    name: ${{ matrix.image }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        image:
          - debian:12
          - debian:13
          - ubuntu:22.04
          - ubuntu:24.04
          - quay.io/centos/centos:stream9
          - quay.io/centos/centos:stream10
          - rockylinux/rockylinux:9
          - almalinux:10
          - fedora:latest
          - opensuse/leap:15
          - opensuse/leap:16.0
    env:
      IMAGE: ${{ matrix.image }}
    steps:
      - uses: actions/checkout@v4
      - name: Start the system
        run: |
          docker run --detach --init --privileged --name system --volume "$PWD:/devenv" --workdir /devenv \
            --env DEVENV_CONTROLLERS=none "$IMAGE" sleep infinity
      - run: docker exec system ./devenv-cli up --lab fake --platform fake
      - run: docker exec system ./devenv-cli up --nodes 3
      - run: docker exec system ./devenv-cli provision host node-2
      - if: failure()
        run: docker exec system ./devenv-cli logs
