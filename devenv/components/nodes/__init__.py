"""The nodes and their BMCs: libvirt VMs, and fake nodes."""
