"""Fake nodes in a host lab: the simulator as a process, or upstream's fake-IPA and sushy-tools as containers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from devenv.backends.cache import fingerprint
from devenv.backends.containers import Container, Mount
from devenv.backends.files import File, written
from devenv.backends.sandbox import Sandbox
from devenv.engine.steps import Confirm, Step, Together, Work
from devenv.model.fake import AGENT_PORT
from devenv.model.nodes import REDFISH_PORT
from devenv.phases import bmc, fake_ipa, folder
from devenv.phases.fake import SIMULATOR, SimulatedNodes, placeholder_images
from devenv.phases.host.part import HostPart, Image, Listener
from devenv.phases.host.platforms.vms import SUSHY_HOME, SUSHY_TOOLS
from devenv.phases.site import Check, Platform

if TYPE_CHECKING:
    from devenv.phases.host.site import HostSite

FAKE_IPA, FAKE_IPA_HOME = "fake-ipa", "/root/cert"


class HostSimulator(SimulatedNodes, HostPart):
    site: "HostSite"
    on_host_network = True

    def __init__(self, site: "HostSite") -> None:
        HostPart.__init__(self, site)
        super().__init__(site, site.services, Sandbox(site.label))

    def listeners(self) -> Iterator[Listener]:
        return (Listener(SIMULATOR, self.lab.bmc_host, port) for port in (REDFISH_PORT, AGENT_PORT))

    def has_processes(self) -> bool:
        return True


class FakeIpaNodes(Platform, HostPart):
    nodes_in_flight = 20

    def __init__(self, site: "HostSite") -> None:
        super().__init__(site)
        self._images = {
            SUSHY_TOOLS: Image("SUSHY_TOOLS", self.settings.sushy_tools_image),
            FAKE_IPA: Image("FAKE_IPA", self.settings.fake_ipa_image or ""),
        }

    def images(self) -> Iterator[Image]:
        yield from self._images.values()

    def listeners(self) -> Iterator[Listener]:
        yield Listener(SUSHY_TOOLS, self.lab.bmc_host, REDFISH_PORT)
        yield Listener(FAKE_IPA, self.lab.bmc_host, AGENT_PORT)

    def steps(self) -> Iterator[Step]:
        yield Step("images", "configure", partial(placeholder_images, self.site), ("folder",))
        needs = "bridges", "credentials", *(image.step for image in self._images.values())
        yield Step("bmcs", "launch", self._containers, needs)

    def files(self) -> Iterator[File]:
        yield from fake_ipa.sushy_files(self.site, Path(SUSHY_HOME))
        yield fake_ipa.config(self.lab, self.settings.fake_ipa_cafile)

    def checks(self) -> Iterator[Check]:
        yield bmc.check(self.site, self.lab.nodes)

    def refuse(self) -> None:
        self.site.runtime.refuse_foreign(*self._images)

    def power(self) -> dict[str, str]:
        return bmc.power_states(self.site, self.lab.nodes)

    def _containers(self) -> Work:
        lab, settings, runtime, home = self.lab, self.settings, self.site.runtime, fake_ipa.folder(self.lab)
        authority = settings.ironic_cacert_file
        files = [*self.files(), File(home / "ironic-ca.crt", authority.read_text() if authority.exists() else "")]
        yield Confirm(partial(self.site.ledger.claim, folder.PATH, home))
        yield from bmc.redfish_certificate(lab)
        yield from written(files)
        yield from self._listing()
        common = partial(Container, host_network=True, restarts=True, revision=fingerprint(*(f.text for f in files)))
        references = {name: self.site.images_in_use.reference(image) for name, image in self._images.items()}
        config = {"CONFIG": f"{FAKE_IPA_HOME}/config.py"}
        containers = (
            common(SUSHY_TOOLS, references[SUSHY_TOOLS], mounts=(Mount(bmc.sushy_folder(lab), SUSHY_HOME),)),
            common(FAKE_IPA, references[FAKE_IPA], env=config, mounts=(Mount(home, FAKE_IPA_HOME, read_only=True),)),
        )
        yield Together(change for container in containers for change in runtime.running(container))
        for node in lab.nodes[:1]:
            yield Confirm(partial(runtime.wait, (SUSHY_TOOLS,), "the BMCs", partial(bmc.power_state, self.site, node)))
        yield Confirm(partial(runtime.wait, (FAKE_IPA,), "the agents", self._agents_answer))

    def _listing(self) -> Work:
        """For scripts that read it. A file that is there and is not the lab's stays."""
        ledger, path = self.site.ledger, self.settings.fake_nodes_file
        if not path.exists() or ledger.owns(folder.PATH, path):
            yield Confirm(partial(ledger.claim, folder.PATH, path))
            yield from File(path, f"{fake_ipa.systems(self.lab)!r}\n").changes()

    def _agents_answer(self) -> bool:
        with self.site.http(fake_ipa.agents_origin(self.lab)) as client:
            return bool(client.get("/"))
