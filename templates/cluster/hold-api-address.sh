#!/bin/sh
# hold-api-address.sh ADDRESS PORT SECONDS_BETWEEN_CHECKS
# Has keepalived give ADDRESS to one control plane machine, by preference one whose API server is ready.
# Readiness cannot be a condition: kubeadm needs the address in order to start the first API server.
set -eu

interface=$(ip -oneline route get "$1" | sed 's/.* dev \([^ ]*\).*/\1/')
# Clusters on one network need distinct ids, from 1 to 255.
last=${1##*[.:]}
case $1 in *:*) last=$((0x${last:-0})) ;; esac
mkdir -p /etc/keepalived
cat >/etc/keepalived/keepalived.conf <<END
vrrp_script api_is_ready {
    script "$(command -v curl) --fail --silent --insecure --noproxy localhost https://localhost:$2/readyz"
    interval $3
    weight 50
}
vrrp_instance api {
    interface $interface
    virtual_router_id $(((last + 254) % 255 + 1))
    virtual_ipaddress {
        $1
    }
    track_script {
        api_is_ready
    }
}
END
systemctl enable keepalived
systemctl restart keepalived
