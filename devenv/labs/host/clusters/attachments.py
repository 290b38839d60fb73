"""The NICs by which a cluster's node is on the lab's networks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from devenv.backends import privileged
from devenv.engine.steps import Change
from devenv.helper import interfaces
from devenv.model.lab import Lab
from devenv.model.networks import EXTERNAL, PROVISIONING
from devenv.model.nodes import stable_mac
from devenv.phases.host import resources
from devenv.phases.site import Site

NO_NODES_INDEX = 0xFFFF
EXTERNAL_HOST = 9


@dataclass(frozen=True)
class Leg:
    network: str
    mac: str
    inner_bridge: str
    addresses: tuple[str, ...]

    @property
    def link(self) -> str:
        """The host's end of a container's veth pair."""
        return f"node-{self.network[:8]}"

    @property
    def argument(self) -> str:
        """As set-up-node.sh takes it."""
        return ",".join([self.mac, self.inner_bridge, *self.addresses])


def legs(lab: Lab) -> list[Leg]:
    settings = lab.settings
    own = f"{settings.initial_bare_metal_provisioner_bridge_ip}/{settings.bare_metal_provisioner_cidr}"
    external = tuple(f"{subnet.cidr[EXTERNAL_HOST]}/{subnet.cidr.prefixlen}" for subnet in lab.external_subnets)
    return [
        Leg(PROVISIONING, stable_mac(lab.name, NO_NODES_INDEX, 0), settings.bare_metal_provisioner_interface, (own,)),
        Leg(EXTERNAL, stable_mac(lab.name, NO_NODES_INDEX, 1), "", external),
    ]


def of_container(wanted: list[Leg], site: Site, pid: int) -> Iterator[Change]:
    """A veth pair can outlast its container, so its alias says which start of that it leads to."""
    alias = f"{site.label} {pid}"

    def plug(leg: Leg) -> None:
        site.ledger.claim(resources.LEG, leg.link, label=site.label)
        cable = {"bridge": leg.network, "mac": leg.mac, "pid": pid, "alias": alias}
        privileged.helper.call("leg", {"name": leg.link, "label": site.label, "cable": cable})

    for leg in wanted:
        if leg.link not in interfaces.labelled(alias) or (interfaces.describe(leg.link) or {})["master"] != leg.network:
            yield Change("create", f"the node's NIC on {leg.network}", partial(plug, leg))
