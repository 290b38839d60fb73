"""The lab's links, VLANs and DHCP server."""
