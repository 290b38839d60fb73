"""A real Debian 13 in an emulated VM, with its own kernel, systemd, AppArmor and libvirt."""
