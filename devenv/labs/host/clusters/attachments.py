"""The NICs by which a cluster's node is on the lab's networks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from devenv.backends import host_links
from devenv.core import Context, kinds
from devenv.engine import Change
from devenv.model.lab import LabSpec
from devenv.model.networks import EXTERNAL, PROVISIONING
from devenv.model.nodes import stable_mac

NO_NODES_INDEX = 0xFFFF
EXTERNAL_HOST = 9


@dataclass(frozen=True)
class Attachment:
    network: str
    mac: str
    inner_bridge: str
    addresses: tuple[str, ...]
    owner: str = "node"

    @property
    def link(self) -> str:
        """The host's end of a container's veth pair."""
        return f"{self.owner}-{self.network[:8]}"

    @property
    def argument(self) -> str:
        """As set-up-node.sh takes it."""
        return ",".join([self.mac, self.inner_bridge, *self.addresses])


def of_node(lab: LabSpec, *, of_target: bool = False) -> list[Attachment]:
    """The node of a pivot's target has the addresses just below those of the first cluster's node."""
    settings, below, owner = lab.settings, int(of_target), "target" if of_target else "node"
    own = f"{settings.initial_bare_metal_provisioner_bridge_ip - below}/{settings.bare_metal_provisioner_cidr}"
    external = tuple(f"{one.cidr[EXTERNAL_HOST - below]}/{one.cidr.prefixlen}" for one in lab.external_subnets)
    mac, bridge = partial(stable_mac, lab.name, NO_NODES_INDEX - below), settings.bare_metal_provisioner_interface
    return [Attachment(PROVISIONING, mac(0), bridge, (own,), owner), Attachment(EXTERNAL, mac(1), "", external, owner)]


def ensure_on_container(wanted: list[Attachment], context: Context, pid: int) -> Iterator[Change]:
    """A veth pair can outlast its container, so its alias says which start of the container it leads to."""
    alias = f"{context.lab_id} {pid}"

    def plug(attachment: Attachment) -> None:
        context.ledger.claim(kinds.VETH, attachment.link, {"label": context.lab_id})
        host_links.replace_veth(
            attachment.link, context.lab_id, bridge=attachment.network, mac=attachment.mac, pid=pid, alias=alias
        )

    for attachment in wanted:
        is_ours = attachment.link in host_links.labelled(alias)
        if not is_ours or (host_links.describe(attachment.link) or {})["master"] != attachment.network:
            yield Change("create", f"the node's NIC on {attachment.network}", partial(plug, attachment))
