#!/bin/sh
# mount-data-disk.sh TARGET FOLDER [FILESYSTEM]
# Mounts the disk that the lab calls TARGET, such as vdb, if this node has it. FILESYSTEM is put on a blank one.
set -eu

udevadm settle
# By its serial number, since the guest numbers disks in its own way.
for disk in /dev/disk/by-id/virtio-node_*_"$1"; do
    [ -e "$disk" ] || continue
    if ! blkid --probe "$disk" >/dev/null; then
        [ -n "${3-}" ] || continue
        "mkfs.$3" -q "$disk"
    fi
    mkdir -p "$2"
    printf '%s %s auto defaults,nofail 0 0\n' "$disk" "$(printf %s "$2" | sed 's/\\/\\134/g; s/ /\\040/g')" >>/etc/fstab
    mount "$disk" "$2"
done
