#!/bin/sh
# report-kubeadm.sh
# Says on the console how kubeadm has ended, or that it was never reached.
# As cloud-init's last command, it also decides cloud-init's own status.

if [ -e /run/cluster-api/bootstrap-success.complete ]; then
    echo DEVENV-KUBEADM-SUCCEEDED
else
    echo DEVENV-KUBEADM-FAILED
    exit 1
fi
