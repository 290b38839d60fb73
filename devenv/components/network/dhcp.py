"""The provisioning network's DHCP server, which also serves iPXE over TFTP."""

from devenv.core import Transport

TFTP_PORT = 69


def listens(transport: Transport) -> bool:
    """libvirt's own DHCP servers hold the DHCP ports too, but only this one serves TFTP."""
    return bool(transport.run(["ss", "--no-header", "--udp", "--listening", f"sport = :{TFTP_PORT}"]))
