#!/bin/sh
# mount-data-disk.sh TARGET [FOLDER [FILESYSTEM]]
# Mounts the disk that libvirt calls TARGET, such as vdb, if this node has it. FILESYSTEM is put on a blank one.
# The default FOLDER has the name of the device, as /mnt/vda for /dev/vda.
set -eu

udevadm settle
# By its serial number, since the guest numbers disks in its own way.
for disk in /dev/disk/by-id/virtio-node_*_"$1"; do
    [ -e "$disk" ] || continue
    if ! blkid --probe "$disk" >/dev/null; then
        [ -n "${3-}" ] || continue
        "mkfs.$3" -q "$disk"
    fi
    folder=${2:-/mnt/$(basename "$(readlink -f "$disk")")}
    mkdir -p "$folder"
    escaped=$(printf %s "$folder" | sed 's/\\/\\134/g; s/ /\\040/g')
    printf '%s %s auto defaults,nofail 0 0\n' "$disk" "$escaped" >>/etc/fstab
    mount "$disk" "$folder"
done
