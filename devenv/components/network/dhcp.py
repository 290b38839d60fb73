"""The provisioning network's DHCP server, which also serves iPXE over TFTP."""

from devenv.phases.site import Site

TFTP_PORT = 69


def listens(site: Site) -> bool:
    """libvirt's own DHCP servers hold the DHCP ports too, but only this one serves TFTP."""
    return bool(site.run(["ss", "--no-header", "--udp", "--listening", f"sport = :{TFTP_PORT}"]))
