#!/bin/sh
# hold-api-address.sh ADDRESS PORT SECONDS_BETWEEN_CHECKS
# Has keepalived give ADDRESS to one control plane machine, by preference one whose API server is ready.
# Readiness cannot be a condition: kubeadm needs the address in order to start the first API server.
set -eu

interface=$(ip -oneline route get "$1" | sed 's/.* dev \([^ ]*\).*/\1/')
mkdir -p /etc/keepalived
cat >/etc/keepalived/keepalived.conf <<END
vrrp_script api_is_ready {
    script "$(command -v curl) --fail --silent --insecure --noproxy localhost https://localhost:$2/readyz"
    interval $3
    weight 50
}
vrrp_instance api {
    interface $interface
    virtual_router_id 249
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
