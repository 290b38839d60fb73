"""The XML of a lab's libvirt objects, and the networks, pools and domains that converge on it."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from devenv.backends.files import File
from devenv.backends.hypervisor import LABEL_NAMESPACE, Found, Hypervisor, canonical
from devenv.backends.templates import render
from devenv.components.nodes.firmware import Firmware
from devenv.engine import Change, scope
from devenv.errors import DevenvError
from devenv.model.lab import LabSpec
from devenv.model.networks import Network, Subnet
from devenv.model.nodes import Node, stable_uuid

POOL = "oooq_pool"
_REVISION, _RESERVATIONS = "@revision@", "@reservations@\n"


@dataclass(frozen=True)
class Definition:
    """XML that carries the digest of its own text, since libvirt hands back a text of its own."""

    xml: str
    revision: str


@dataclass(frozen=True)
class LibvirtObjects:
    """`private` is for a daemon of the lab's own, whose QEMU runs as the user. `resolver` answers guests' DNS."""

    lab: LabSpec
    lab_id: str
    console_log: Callable[[Node], Path]
    firmware: Firmware
    private: bool = False
    resolver: str = ""
    plain_bridges: tuple[str, ...] = ()

    def domain(self, node: Node) -> Definition:
        # A VM must restart to join a network that was made anew, so the node's revision counts too.
        values = {"node": node, "console_log": self.console_log(node), "private": self.private}
        return self._define("domain", self.lab.revision(node), firmware=self.firmware, **values)

    def network(self, network: Network) -> Definition:
        uuid, managed = stable_uuid(self.lab_id, f"network/{network.name}"), self._is_managed(network)
        definition = self._define("network", network=network, uuid=uuid, managed=managed, resolver=self.resolver)
        # The reservations are no part of the revision, since nodes come and go while the network runs.
        reservations = (self._reservations(network, subnet) for subnet in network.subnets)
        xml = re.sub(_RESERVATIONS, lambda _: "".join(next(reservations)), definition.xml)
        return Definition(xml, definition.revision)

    def pool_uuid(self, name: str) -> str:
        return stable_uuid(self.lab_id, f"pool/{name}")

    def pool(self, name: str, path: Path) -> str:
        return render("libvirt/pool.xml", name=name, uuid=self.pool_uuid(name), path=path)

    def files(self) -> Iterator[File]:
        folder = self.lab.layout.root / "libvirt"
        yield from (File(folder / f"{node.domain}.xml", self.domain(node).xml) for node in self.lab.nodes)
        yield from (File(folder / f"network-{net.name}.xml", self.network(net).xml) for net in self.lab.networks)
        yield File(folder / f"pool-{POOL}.xml", self.pool(POOL, self.lab.layout.pool))

    def network_changes(self, libvirt: Hypervisor) -> Iterator[Change]:
        existing = libvirt.networks()
        wanted = {network.name: self.network(network) for network in self.lab.networks}
        for name, found in existing.items():
            if name in wanted:
                self._require_ours(found, f"network {name}")
            if found.lab == self.lab_id and (name not in wanted or found.revision != wanted[name].revision):
                yield Change("remove", f"network {name}", partial(libvirt.remove_network, found))
        for network in self.lab.networks:
            name, definition = network.name, wanted[network.name]
            if name not in existing or existing[name].revision != definition.revision or not existing[name].active:
                yield Change("create", f"network {name}", partial(libvirt.start_network, definition.xml))
            elif self._is_managed(network):
                yield from self._reservation_changes(libvirt, network)

    def pool_changes(self, libvirt: Hypervisor, name: str, path: Path) -> Iterator[Change]:
        pool = libvirt.pools().get(name)
        if pool is not None and pool.UUIDString() != self.pool_uuid(name):
            raise _foreign(f"storage pool {name}")
        if pool is None or not pool.isActive():
            yield Change("create", f"pool {name}", partial(libvirt.start_pool, self.pool(name, path)))

    def surplus_domains(self, libvirt: Hypervisor, existing: dict[str, Found]) -> Iterator[Change]:
        wanted = {node.domain for node in self.lab.nodes}
        for name, found in existing.items():
            if name in wanted:
                self._require_ours(found, f"domain {name}")
            elif found.lab == self.lab_id:
                yield Change("remove", f"domain {name}", partial(libvirt.remove_domain, found))

    def domain_changes(
        self, libvirt: Hypervisor, existing: dict[str, Found], in_use: Callable[[Node], bool]
    ) -> Iterator[Change]:
        for node in self.lab.nodes:
            definition, found = self.domain(node), existing.get(node.domain)
            define = partial(libvirt.define_domain, definition.xml)
            if found is None:
                yield Change("create", f"domain {node.domain}", define)
            elif found.revision != definition.revision:
                redefine = partial(_redefine, libvirt, found, define, in_use(node))
                yield Change("update", f"domain {node.domain}", redefine)

    def _define(self, kind: str, also: str = "", **values: Any) -> Definition:
        labels = {"label": self.lab_id, "label_namespace": LABEL_NAMESPACE, "revision": _REVISION}
        xml = render(f"libvirt/{kind}.xml", lab=self.lab, **labels, **values)
        revision = hashlib.sha256((xml + also).encode()).hexdigest()[:16]
        return Definition(xml.replace(_REVISION, revision, 1), revision)

    def _is_managed(self, network: Network) -> bool:
        return bool(network.subnets) and network.name not in self.plain_bridges

    def _reservations(self, network: Network, subnet: Subnet) -> list[str]:
        nic, hostname = self.lab.networks.index(network), self.lab.settings.node_hostname_format
        reservation = partial(render, "libvirt/reservation.xml")
        return [
            reservation(mac=node.nics[nic].mac, hostname=hostname % node.index, address=subnet.first_lease + node.index)
            for node in self.lab.nodes[: subnet.leases]
        ]

    def _reservation_changes(self, libvirt: Hypervisor, network: Network) -> Iterator[Change]:
        for position, subnet in enumerate(network.subnets):
            wanted = self._reservations(network, subnet)
            if libvirt.reservations(network.name, position) != set(map(canonical, wanted)):
                reserve = partial(libvirt.reserve, network.name, position, wanted)
                yield Change("update", f"DHCP reservations in {subnet.cidr}", reserve)

    def _require_ours(self, found: Found, what: str) -> None:
        if found.lab != self.lab_id:
            raise _foreign(what)


def _redefine(libvirt: Hypervisor, found: Found, define: Callable[[], None], in_use: bool) -> None:
    if not in_use:
        libvirt.remove_domain(found)
    elif found.active:
        scope.notice(f"{found.handle.name()} holds a system; its new hardware applies from its next power-on")
    define()


def _foreign(what: str) -> DevenvError:
    return DevenvError(
        f"libvirt already has a {what}, and this lab did not make it",
        hint="Remove it with virsh if nothing needs it (metal3-dev-env: `make clean`), or use an embedded lab.",
    )
