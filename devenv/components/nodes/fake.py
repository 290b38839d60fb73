"""Nodes that the simulator plays."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

from devenv.backends.certificates import KeyPair, ensure_authority, ensure_issued
from devenv.backends.files import SECRET, File
from devenv.backends.services import Service, Services
from devenv.components.images import boot_files, http_images
from devenv.components.images.boot_files import BOOT_LOADERS
from devenv.components.nodes import bmc
from devenv.core import Check, Context, Platform, Probe, Steps
from devenv.engine import NotYetError, Step, Wait, Work
from devenv.fake.config import PLACEHOLDER, SimulatorConfig
from devenv.fake.control import SimulatorControl, SimulatorDownError
from devenv.fake.faults import Fault
from devenv.model.fake import AGENT_PORT, simulated
from devenv.model.nodes import REDFISH_PORT, Node

SIMULATOR = "simulator"


def ensure_placeholders(context: Context) -> Work:
    """Files that are there already may be the user's, and do as well."""
    for name in *boot_files.AGENT_FILES, *BOOT_LOADERS, boot_files.TEST_IMAGE:
        if not (path := context.layout.images / name).exists():
            yield from http_images.ensure_claimed(context, path, File(path, PLACEHOLDER).changes())
    yield from http_images.ensure_checksum_file(context, context.layout.images / boot_files.TEST_IMAGE, "sha256")


@lru_cache(maxsize=1)
def _nodes_with_an_image(state_file: Path, _version: int) -> set[str]:
    from devenv.fake.state import StateFile  # It brings asyncio, which no command needs otherwise.

    return {uuid for uuid, node in StateFile(state_file).state.nodes.items() if node.has_image}


@dataclass
class SimulatedNodes(Platform):
    """A subclass adds the step `links`, which gives the lab the address of the BMCs."""

    services: Services

    # With fewer Ironic has idle moments, and with more its threads only get in one another's way.
    nodes_in_flight = 24
    on_host_network = False

    @property
    def control(self) -> SimulatorControl:
        return SimulatorControl(self.services.sandbox.places.run / "simulator.sock")

    @property
    def _folder(self) -> Path:
        return self.layout.services / SIMULATOR

    def steps(self) -> Iterator[Step]:
        yield Step(Steps.IMAGES, "configure", partial(ensure_placeholders, self.context), (Steps.FOLDER,))
        # Not before the launch, since the agents need Ironic's CA.
        yield Step(Steps.BMCS, "launch", self._simulator, (Steps.LINKS, Steps.CREDENTIALS), after=(Steps.SUPERVISOR,))

    def files(self) -> Iterator[File]:
        yield self._file_of(self._config())

    def checks(self) -> Iterator[Check]:
        yield Check("the simulator has every node", self._has_every_node)
        yield Check("the first and the last BMC tell their power state", self._bmcs_answer)

    def probes(self) -> Iterator[Probe]:
        yield Probe(SIMULATOR, self.control.faults)

    @cached_property
    def seconds_for_an_agent(self) -> float:
        """A fault that ends by itself is waited out."""
        return (
            60
            + self.settings.fake_ipa_max_boot_time
            + max((one.seconds_left or 0 for one in self._faults()), default=0)
        )

    def faulty(self) -> set[str]:
        return {fault.node for fault in self._faults()}

    def may_hold_a_system(self, node: Node) -> bool:
        path = self._folder / "state.json"
        return path.exists() and node.uuid in _nodes_with_an_image(path, path.stat().st_mtime_ns)

    def warnings(self) -> Iterator[str]:
        if faults := self._faults():
            yield f"injected faults: {len(faults)}; see `devenv fault list`"

    def power(self) -> dict[str, str]:
        try:
            return dict(self.control.power_states())
        except SimulatorDownError:
            return {}

    def _faults(self) -> list[Fault]:
        try:
            return self.control.faults()
        except SimulatorDownError:
            return []

    def _bmcs_answer(self) -> None:
        """One server answers for all nodes. Asking a node that has a fault would use up one of the fault's times."""
        faulty = self.faulty()
        sound = [node for node in self.lab.nodes if node.name not in faulty]
        bmc.check(self.transport, sound[:1] + sound[1:][-1:]).probe()

    def _config(self) -> SimulatorConfig:
        lab, settings = self.lab, self.settings
        trusts_anyone = settings.fake_ipa_insecure or not settings.ironic_tls_setup
        subnets = (subnet.cidr for network in lab.networks for subnet in network.subnets)
        return SimulatorConfig(
            address=str(lab.bmc_host),
            bmc_port=REDFISH_PORT,
            agent_port=AGENT_PORT,
            certificate=self._folder / "chain.crt",
            key=self._folder / "nodes.key",
            username=settings.bmc_username,
            password=settings.bmc_password,
            ironic_url=lab.ironic_origin,
            ironic_ca=None if trusts_anyone else settings.ironic_cacert_file,
            ironic_insecure=trusts_anyone,
            boot_url=lab.boot_server,
            networks=(settings.bare_metal_provisioner_network, *subnets),
            min_boot_seconds=settings.fake_ipa_min_boot_time,
            max_boot_seconds=settings.fake_ipa_max_boot_time,
            state_file=self._folder / "state.json",
            control_socket=self.control.socket,
            nodes=tuple(simulated(lab, node) for node in lab.nodes),
        )

    def _file_of(self, config: SimulatorConfig) -> File:
        return File(self._folder / "config.json", config.model_dump_json(indent=2) + "\n", SECRET)

    def _simulator(self) -> Work:
        config = self._config()
        issuer, server = KeyPair.named(self._folder, "ca"), KeyPair.named(self._folder, "nodes")
        yield from ensure_authority(issuer, "Simulator CA")
        yield from ensure_issued(server, issuer, SIMULATOR, hosts=[config.address])
        file = self._file_of(config)
        yield from file.changes()
        service = Service(
            SIMULATOR,
            [sys.executable, "-I", "-m", "devenv.fake", file.path],
            files=[File(config.certificate, server.pem + issuer.pem)],
            # Without the nodes, which it can take on while it runs.
            inputs=[config.model_dump_json(exclude={"nodes"}), self.credentials.authority.pem],
            on_host_network=self.on_host_network,
        )
        yield from self.services.ensure_running(service)
        yield Wait(self.services.wait, SIMULATOR, "the simulated nodes", self._reloads)

    def _reloads(self) -> bool:
        try:
            self.control.reload()
        except SimulatorDownError as error:
            raise NotYetError(error.message) from error
        return True

    def _has_every_node(self) -> None:
        power = self.power()
        if missing := [node.name for node in self.lab.nodes if node.name not in power]:
            raise NotYetError(f"it lacks {len(missing)}, the first being {missing[0]}")
