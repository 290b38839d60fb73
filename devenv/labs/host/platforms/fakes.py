"""Fake nodes in a host lab: the simulator as a process, or upstream's fake-IPA and sushy-tools as containers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from devenv.backends.cache import fingerprint
from devenv.backends.containers import Container, Mount
from devenv.backends.files import File, ensure_written
from devenv.components.nodes import bmc, fake_ipa
from devenv.components.nodes.fake import SIMULATOR, SimulatedNodes, ensure_placeholders
from devenv.core import Check, Steps, kinds
from devenv.engine import Record, Step, Together, Wait, Work
from devenv.labs.host.part import HostPart, Image, Listener
from devenv.labs.host.platforms.base import HostPlatform
from devenv.labs.host.platforms.vms import SUSHY_HOME, SUSHY_TOOLS
from devenv.model.fake import AGENT_PORT
from devenv.model.nodes import REDFISH_PORT

FAKE_IPA, FAKE_IPA_HOME = "fake-ipa", "/root/cert"


class HostSimulator(SimulatedNodes, HostPart):
    on_host_network = True

    def listeners(self) -> Iterator[Listener]:
        return (Listener(SIMULATOR, self.lab.bmc_host, port) for port in (REDFISH_PORT, AGENT_PORT))

    def has_processes(self) -> bool:
        return True


class FakeIpaNodes(HostPlatform):
    @property
    def _images(self) -> dict[str, Image]:
        sushy = Image("SUSHY_TOOLS", self.settings.sushy_tools_image)
        return {SUSHY_TOOLS: sushy, FAKE_IPA: Image("FAKE_IPA", self.settings.fake_ipa_image or "")}

    def images(self) -> Iterator[Image]:
        yield from self._images.values()

    def listeners(self) -> Iterator[Listener]:
        yield Listener(SUSHY_TOOLS, self.lab.bmc_host, REDFISH_PORT)
        yield Listener(FAKE_IPA, self.lab.bmc_host, AGENT_PORT)

    def steps(self) -> Iterator[Step]:
        yield Step(Steps.IMAGES, "configure", partial(ensure_placeholders, self.context), (Steps.FOLDER,))
        needs = Steps.BRIDGES, Steps.CREDENTIALS, *(image.step for image in self._images.values())
        yield Step(Steps.BMCS, "launch", self._containers, needs)

    def files(self) -> Iterator[File]:
        yield from fake_ipa.sushy_files(self.context, Path(SUSHY_HOME))
        yield fake_ipa.config(self.lab, self.settings.fake_ipa_cafile)

    def checks(self) -> Iterator[Check]:
        yield bmc.check(self.transport, self.lab.nodes)

    def validate(self) -> None:
        self.runtime.refuse_foreign(*self._images)

    def power(self) -> dict[str, str]:
        return bmc.power_states(self.transport, self.lab.nodes)

    def _containers(self) -> Work:
        lab, settings, runtime, home = self.lab, self.settings, self.runtime, fake_ipa.folder(self.lab)
        authority, agents = settings.ironic_cacert_file, fake_ipa.agents_origin(lab)
        files = [*self.files(), File(home / "ironic-ca.crt", authority.read_text() if authority.exists() else "")]
        yield Record(self.ledger.claim, kinds.PATH, home)
        yield from bmc.ensure_redfish_certificate(lab)
        yield from ensure_written(files)
        yield from self._listing()
        common = partial(Container, host_network=True, restarts=True, revision=fingerprint(*(f.text for f in files)))
        references = {name: self.catalog.reference(image) for name, image in self._images.items()}
        config = {"CONFIG": f"{FAKE_IPA_HOME}/config.py"}
        containers = (
            common(SUSHY_TOOLS, references[SUSHY_TOOLS], mounts=(Mount(bmc.sushy_folder(lab), SUSHY_HOME),)),
            common(FAKE_IPA, references[FAKE_IPA], env=config, mounts=(Mount(home, FAKE_IPA_HOME, read_only=True),)),
        )
        yield Together(change for container in containers for change in runtime.ensure_running(container))
        for node in lab.nodes[:1]:
            yield Wait(runtime.wait, (SUSHY_TOOLS,), "the BMCs", partial(bmc.power_state, self.transport, node))
        yield Wait(runtime.wait, (FAKE_IPA,), "the agents", lambda: self.transport.ask("GET", agents))

    def _listing(self) -> Work:
        """For scripts that read it. A file that is there and is not the lab's stays."""
        ledger, path = self.ledger, self.settings.fake_nodes_file
        if not path.exists() or ledger.owns(kinds.PATH, path):
            yield Record(ledger.claim, kinds.PATH, path)
            yield from File(path, f"{fake_ipa.systems(self.lab)!r}\n").changes()
