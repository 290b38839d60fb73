"""The links that a lab needs besides libvirt's own, and the switches that carry its VLANs."""

from collections.abc import Iterator
from typing import Any

from devenv.backends.services import Services
from devenv.engine import Work
from devenv.model.lab import LabSpec
from devenv.model.networks import EXTERNAL, PROVISIONING

Links = dict[str, dict[str, Any]]

ENDPOINT_PEER = "ironic-peer"
TFTP_PORT = 69  # libvirt's DHCP servers hold the DHCP ports too, so this port is the sign of the lab's own.
TAGGED_TAP, UNTAGGED_TAP = "external-tagged", "external-plain"


def service_addresses(lab: LabSpec) -> list[str]:
    """The image server's address, then Ironic's."""
    settings = lab.settings
    addresses = settings.bare_metal_provisioner_ip, lab.ironic_address
    return [f"{address}/{settings.bare_metal_provisioner_cidr}" for address in addresses]


def external_gateways(lab: LabSpec) -> list[str]:
    return [f"{subnet.gateway}/{subnet.cidr.prefixlen}" for subnet in lab.external_subnets]


def provisioning_links(lab: LabSpec, addresses: list[str]) -> Links:
    """The bridge, and the veth pair on whose far end the lab's services listen."""
    return {
        PROVISIONING: {"kind": "bridge"},
        lab.settings.bare_metal_provisioner_interface: {"kind": "veth", "peer": ENDPOINT_PEER, "addresses": addresses},
        ENDPOINT_PEER: {"kind": "existing", "master": PROVISIONING},
    }


def vlan_links(lab: LabSpec) -> Links:
    """The lab's side of each VLAN."""
    links: Links = {f"vlan{vlan}": {"kind": "tap"} for vlan in lab.trunk_vlans}
    if lab.settings.external_vlan_id:
        links[TAGGED_TAP] = {"kind": "tap", "master": PROVISIONING}
        links[UNTAGGED_TAP] = {"kind": "tap", "master": EXTERNAL}
    return links


def switches(lab: LabSpec, services: Services, **options: Any) -> Work:
    """Runs after `vlan_links` exist."""
    for name, ports in {"trunk": list(_trunk_ports(lab)), "external-vlan": list(_external_ports(lab))}.items():
        switch = services.of_helper(name, "switch", {"ports": ports}, **options)
        yield from services.ensure_running(switch) if ports else services.ensure_removed(name)


def _trunk_ports(lab: LabSpec) -> Iterator[dict[str, Any]]:
    for vlan in lab.trunk_vlans:
        yield {"tap": f"vlan{vlan}", "vlans": [vlan], "tagged": False}
    for node in lab.nodes:
        if vlans := node.hardware.vm_trunk_vlans:
            switch_port, node_port = node.trunk_ports
            yield {"switch_port": switch_port, "node_port": node_port, "vlans": vlans, "tagged": True}


def _external_ports(lab: LabSpec) -> Iterator[dict[str, Any]]:
    if vlan := lab.settings.external_vlan_id:
        yield {"tap": TAGGED_TAP, "vlans": [vlan], "tagged": True}
        yield {"tap": UNTAGGED_TAP, "vlans": [vlan], "tagged": False}
