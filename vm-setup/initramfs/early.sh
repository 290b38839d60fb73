# shellcheck shell=dash
# The first steps of every image.

/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev

# The Bare Metal Operator powers hosts off softly.
modprobe -a button evdev
for input in /sys/class/input/event*; do
    read -r name <"$input/device/name"
    if [ "$name" = "Power Button" ]; then
        # Opened here, so that no press is lost while the listener starts.
        exec 3<"/dev/input/${input##*/}"
        (head -c 24 <&3 >/dev/null && poweroff -f) &
        exec 3<&-
    fi
done
