#!/bin/sh
# set-up-node.sh REGISTRY ALIAS [MAC,BRIDGE,ADDRESS...]...
# Runs on the management cluster's node. It lets containerd pull from the lab's registry over plain HTTP, under
# either name, and gives each NIC its addresses, on a bridge if one is named.
set -eu

for name in "$1" "$2"; do
  mkdir -p "/etc/containerd/certs.d/$name"
  # As the server, not as a host, since containerd cannot parse an IPv6 address in a table's name.
  printf 'server = "http://%s"\n[host]\n' "$1" >"/etc/containerd/certs.d/$name/hosts.toml"
done
shift 2

join() {
  link=$(ip -oneline link | grep -v ' devenv-bridge' | sed -n "s/^[0-9]*: \([^:@]*\).* $1 .*/\1/p")
  [ "$link" ] || { echo "the node has no NIC $1" >&2 && exit 1; }
  ip link set "$link" up
  if [ "$2" ]; then
    ip link show "$2" >/dev/null 2>&1 || ip link add "$2" type bridge
    ip link set "$2" alias devenv-bridge up
    ip link set "$link" master "$2"
    link=$2
  fi
  shift 2
  for address; do
    case $address in
      *:*) echo 0 >"/proc/sys/net/ipv6/conf/$link/disable_ipv6" && ip address replace "$address" dev "$link" nodad ;;
      *) ip address replace "$address" dev "$link" ;;
    esac
  done
}

IFS=,
for attachment; do
  # shellcheck disable=SC2086
  join $attachment
done
