#!/bin/bash
set -eu
config=${SUSHY_TOOLS_CONFIG:-/root/sushy/conf.py}
options=(--debug)
[[ ! -f $config ]] || options+=(--config "$config")
# The published image looks for this very spelling, and otherwise listens everywhere.
grep -qs '^SUSHY_EMULATOR_LISTEN_IP =' "$config" || options+=(--interface ::)
exec sushy-emulator "${options[@]}"
