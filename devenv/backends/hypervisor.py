"""libvirt's networks, pools, volumes and domains. A label or a UUID marks each as the lab's."""

import contextlib
import importlib
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any
from xml.etree import ElementTree

from devenv.backends.templates import render
from devenv.engine import NotYetError, Question
from devenv.errors import DevenvError, HostError

LABEL_NAMESPACE = "urn:metal3:devenv"
SECONDS_TO_ANSWER = 60


@cache
def bindings() -> ModuleType:
    importlib.invalidate_caches()  # They may have been built just now.
    try:
        import libvirt
    except ImportError as error:
        raise HostError("labs with VMs need libvirt-python", hint="Run `devenv prepare`, which builds it.") from error
    libvirt.registerErrorHandler(lambda *_: None, None)  # Else every error is printed as well as raised.
    libvirt.virEventRegisterDefaultImpl()
    threading.Thread(target=_run_events, args=[libvirt], daemon=True).start()
    module: ModuleType = libvirt
    return module


def _run_events(libvirt: ModuleType) -> None:
    """Without an event loop there is no keepalive, and without keepalive a call to a frozen daemon never ends."""
    while True:
        libvirt.virEventRunDefaultImpl()


def _open(uri: str) -> Any:
    connection = Question(partial(bindings().open, uri), SECONDS_TO_ANSWER).answer()
    with contextlib.suppress(bindings().libvirtError):  # A driver in this process has no keepalive.
        connection.setKeepAlive(5, SECONDS_TO_ANSWER // 5)
    return connection


@dataclass(frozen=True)
class Found:
    """A domain or a network, with what its label says."""

    handle: Any
    lab: str | None
    revision: str | None
    macs: frozenset[str]

    @property
    def active(self) -> bool:
        return bool(self.handle.isActive())

    @property
    def hibernates(self) -> bool:
        return not self.active and bool(self.handle.hasManagedSaveImage())


class Hypervisor:
    """A connection to libvirt. Without a connection, as in a plan before the daemon exists, all lists are empty."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def domains(self) -> dict[str, Found]:
        """The domains by name, as they are defined. A running domain may not yet match its definition."""
        domains = self._all("listAllDomains")
        return {domain.name(): _found(domain, bindings().VIR_DOMAIN_XML_INACTIVE) for domain in domains}

    def networks(self) -> dict[str, Found]:
        return {network.name(): _found(network) for network in self._all("listAllNetworks")}

    def pools(self) -> dict[str, Any]:
        return {pool.name(): pool for pool in self._all("listAllStoragePools")}

    def power(self) -> dict[str, str]:
        return {domain.name(): "on" if domain.isActive() else "off" for domain in self._all("listAllDomains")}

    def define_domain(self, xml: str) -> None:
        with explained("define a domain"):
            self._connection.defineXML(xml)

    def remove_domain(self, domain: Found) -> None:
        with explained(f"remove domain {domain.handle.name()}"):
            if domain.active:
                domain.handle.destroy()
            domain.handle.undefineFlags(
                bindings().VIR_DOMAIN_UNDEFINE_NVRAM | bindings().VIR_DOMAIN_UNDEFINE_MANAGED_SAVE
            )

    def hibernate(self, domain: Found) -> None:
        """Stop the domain, and keep its memory for its next start."""
        with explained(f"save the memory of {domain.handle.name()}"):
            domain.handle.managedSave()

    def start(self, domain: Found) -> None:
        with explained(f"start {domain.handle.name()}"):
            domain.handle.create()

    def dump_memory(self, domain: Found, file: Path) -> str:
        """The domain pauses meanwhile. Returns the XML with which `restore` takes the file."""
        xml = domain.handle.XMLDesc(bindings().VIR_DOMAIN_XML_MIGRATABLE)
        disks = [target.get("dev") for target in ElementTree.fromstring(xml).iterfind("devices/disk/target")]
        request = render("libvirt/memory.xml", file=file, disks=disks)
        with explained(f"save the memory of {domain.handle.name()}"):
            domain.handle.snapshotCreateXML(request, bindings().VIR_DOMAIN_SNAPSHOT_CREATE_NO_METADATA)
        return str(xml)

    def definition(self, domain: Found) -> str:
        return str(domain.handle.XMLDesc(bindings().VIR_DOMAIN_XML_INACTIVE))

    def rewrite(self, domain: Found, edit: Callable[[str], str]) -> tuple[str, str]:
        """Edit the XML of a stopped domain, and that in its saved memory if it has any. Returns both."""
        with explained(f"redefine {domain.handle.name()}"):
            self._connection.defineXML(definition := edit(self.definition(domain)))
            if running := edit(domain.handle.managedSaveGetXMLDesc()) if domain.hibernates else "":
                domain.handle.managedSaveDefineXML(running)
        return definition, running

    def restore(self, memory: Path, xml: str) -> None:
        with explained("restore a domain's memory"):
            self._connection.restoreFlags(str(memory), xml)

    def attach(self, domain: Found, device: str) -> None:
        """Add a device to the domain, which gets it at its next start."""
        with explained(f"add a device to domain {domain.handle.name()}"):
            domain.handle.attachDeviceFlags(device, bindings().VIR_DOMAIN_AFFECT_CONFIG)

    def start_network(self, xml: str) -> None:
        with explained("start a network"):
            network = self._connection.networkDefineXML(xml)
            network.setAutostart(True)
            network.create()

    def reservations(self, network: str, subnet: int) -> set[str]:
        """The DHCP hosts of a network's nth subnet, as canonical XML."""
        for handle in self._all("listAllNetworks"):
            if handle.name() == network:
                hosts = ElementTree.fromstring(handle.XMLDesc()).iterfind(f"ip[{subnet + 1}]/dhcp/host")
                return {canonical(ElementTree.tostring(host, "unicode")) for host in hosts}
        return set()

    def reserve(self, network: str, subnet: int, hosts: Iterable[str]) -> None:
        """Replace the subnet's DHCP hosts with `hosts`, without restarting the network."""
        libvirt, present, wanted = bindings(), self.reservations(network, subnet), set(map(canonical, hosts))
        edits = [(libvirt.VIR_NETWORK_UPDATE_COMMAND_DELETE, host) for host in present - wanted]
        edits += [(libvirt.VIR_NETWORK_UPDATE_COMMAND_ADD_LAST, host) for host in sorted(wanted - present)]
        now_and_later = libvirt.VIR_NETWORK_UPDATE_AFFECT_LIVE | libvirt.VIR_NETWORK_UPDATE_AFFECT_CONFIG
        with explained(f"reserve an address in network {network}"):
            handle = self._connection.networkLookupByName(network)
            for command, host in edits:
                handle.update(command, libvirt.VIR_NETWORK_SECTION_IP_DHCP_HOST, subnet, host, now_and_later)

    def remove_network(self, network: Found) -> None:
        with explained(f"remove network {network.handle.name()}"):
            if network.active:
                network.handle.destroy()
            network.handle.undefine()

    def start_pool(self, xml: str) -> None:
        with explained("start a storage pool"):
            pool = self._connection.storagePoolDefineXML(xml)
            pool.setAutostart(True)
            pool.create(bindings().VIR_STORAGE_POOL_CREATE_WITH_BUILD)

    def refresh_pool(self, name: str) -> None:
        with explained(f"refresh pool {name}"):
            self._connection.storagePoolLookupByName(name).refresh()

    def create_volume(self, pool: str, xml: str) -> None:
        with explained(f"create a volume in pool {pool}"):
            self._connection.storagePoolLookupByName(pool).createXML(xml)

    def _all(self, listing: str) -> list[Any]:
        if self._connection is None:
            return []
        with explained("list its objects"):
            return list(getattr(self._connection, listing)())


def canonical(xml: str) -> str:
    return ElementTree.canonicalize(xml, strip_text=True)


def _found(handle: Any, flags: int = 0) -> Found:
    definition = ElementTree.fromstring(handle.XMLDesc(flags))
    label = definition.find(f"metadata/{{{LABEL_NAMESPACE}}}*")
    macs = frozenset(mac.attrib["address"] for mac in definition.iterfind("devices/interface/mac"))
    attributes = {} if label is None else label.attrib
    return Found(handle, attributes.get("lab"), attributes.get("revision"), macs)


@contextlib.contextmanager
def explained(action: str) -> Iterator[None]:
    try:
        yield
    except bindings().libvirtError as error:
        raise DevenvError(f"libvirt could not {action}: {error}") from error


def answers(uri: str) -> bool:
    try:
        with contextlib.closing(_open(uri)) as connection:
            # In a modular libvirt these are daemons of their own.
            connection.numOfNetworks()
            connection.numOfStoragePools()
    except bindings().libvirtError as error:
        raise NotYetError(f"libvirt does not answer: {error}") from error
    return True


def probe_emulator(uri: str) -> None:
    with explained("find QEMU"), contextlib.closing(_open(uri)) as connection:
        connection.getDomainCapabilities(None, "x86_64", "q35", "qemu")


@contextlib.contextmanager
def connected(uri: str) -> Iterator[Hypervisor]:
    connection = None
    # Missing bindings count as no connection too, and naming libvirt's error already takes them.
    with contextlib.suppress(HostError), contextlib.suppress(bindings().libvirtError):
        connection = _open(uri)
    try:
        yield Hypervisor(connection)
    finally:
        if connection is not None:
            connection.close()
