#!/bin/bash
# Prints each bundle of the agent's logs, then removes it.
set -eu
mkdir -p /shared/log/ironic/deploy
cd /shared/log/ironic/deploy
inotifywait --monitor --quiet --event close_write --format %f . | while read -r bundle; do
  tar -xOzf "$bundle" | sed "s|^|$bundle: |"
  rm -f "$bundle"
done
