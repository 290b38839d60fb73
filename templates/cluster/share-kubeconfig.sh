#!/bin/sh
# share-kubeconfig.sh USER
# Lets USER run kubectl on a control plane machine.
set -eu

[ -e /etc/kubernetes/admin.conf ] || exit 0
home=$(getent passwd "$1" | cut -d: -f6)
install -d -o "$1" -m 700 "$home/.kube"
install -o "$1" -m 600 /etc/kubernetes/admin.conf "$home/.kube/config"
