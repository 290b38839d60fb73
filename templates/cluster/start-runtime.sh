#!/bin/sh
# start-runtime.sh [REGISTRY]
# Starts the image's container runtime; systemd returns when it is ready. It may pull from REGISTRY without TLS.
set -eu

# A network that came with the runtime would take pods before the cluster's own plugin is there.
rm -f /etc/cni/net.d/*

if [ -n "${1-}" ]; then
    mkdir -p /etc/containers/registries.conf.d "/etc/containerd/certs.d/$1"
    printf 'server = "http://%s"\n[host]\n' "$1" >"/etc/containerd/certs.d/$1/hosts.toml"
    printf '[[registry]]\nlocation = "%s"\ninsecure = true\n' "$1" >/etc/containers/registries.conf.d/lab.conf
fi

runtime=containerd
if systemctl cat crio >/dev/null 2>&1; then
    runtime=crio
fi
systemctl enable "$runtime" kubelet
systemctl restart "$runtime"
