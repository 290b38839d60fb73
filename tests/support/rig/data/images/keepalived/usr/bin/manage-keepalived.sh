#!/bin/bash
# Holds PROVISIONING_IP on PROVISIONING_INTERFACE, or each ADDRESS,INTERFACE[,PREFIX] of KEEPALIVED_VIRTUAL_IPS.
set -eu
read -ra entries <<<"${KEEPALIVED_VIRTUAL_IPS:-$PROVISIONING_IP,$PROVISIONING_INTERFACE}"
addresses=''
for entry in "${entries[@]}"; do
  IFS=, read -r address interface prefix <<<"$entry"
  : "${first_interface:=$interface}"
  addresses+="$address${prefix:+/$prefix} dev $interface"$'\n'
done
data=${CUSTOM_DATA_DIR:-/data}/keepalived
mkdir -p /conf "$data"
cat >/conf/keepalived.conf <<CONF
vrrp_instance ironic {
  interface $first_interface
  virtual_router_id 1
  state MASTER
  priority 101
  virtual_ipaddress {
    $addresses
  }
}
CONF
exec keepalived --vrrp --dont-fork --log-console -f /conf/keepalived.conf -p "$data/keepalived.pid" -r "$data/vrrp.pid"
