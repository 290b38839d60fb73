# shellcheck shell=bash
# Copy this to config_$USER.sh and uncomment what you need. docs/settings.md lists every setting.

# Where the lab runs: embedded, or kind for what metal3-dev-env's `make` builds.
#export BOOTSTRAP_CLUSTER=embedded

# How many nodes, and whether they are VMs (libvirt) or simulated (fake).
#export NUM_NODES=3
#export NODES_PLATFORM=libvirt

# Hardware. Put NODE_<N>_ before a name to change one node.
#export BMC_DRIVER=redfish-virtualmedia
#export BOOT_MODE=UEFI
#export TARGET_NODE_MEMORY=4096
#export TARGET_NODE_VCPUS=2
#export TARGET_NODE_DISK=50
#export VM_DATA_DISKS="10G:ext4,20G"
#export NODE_1_BOOT_MODE=legacy

# Networks.
#export IP_STACK=v4v6
#export EXTERNAL_SUBNET_V4=192.168.111.0/24
#export BARE_METAL_PROVISIONER_NETWORK=172.22.0.0/24
#export VM_TRUNK_VLANS="100,200"
#export EXTRA_NETWORK_NAMES="storage"
#export STORAGE_NETWORK_SUBNET_V4=192.168.221.0/24

# Which controllers run (auto, none, bmo or all), and from which release train.
#export DEVENV_CONTROLLERS=all
#export CAPM3RELEASEBRANCH=release-1.14

# Run a controller from your own checkout.
#export CAPM3_RUN_LOCAL=true
#export CAPM3PATH=~/src/cluster-api-provider-metal3
#export BMO_RUN_LOCAL=true
#export BMOPATH=~/src/baremetal-operator

# Boot upstream's agent ramdisk in place of the small one.
#export DEVENV_AGENT=upstream

# Write the BareMetalHost manifests, but leave applying them to you.
#export SKIP_APPLY_BMH=true
