"""The management cluster on minikube: in a VM of the host's libvirt, or in a container."""

import shlex
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property

from devenv.backends import daemons, hypervisor, machine, minikube
from devenv.backends.cache import fingerprint
from devenv.backends.commands import CommandError
from devenv.backends.minikube import PROFILE, Minikube
from devenv.backends.services import ServiceStatus
from devenv.backends.templates import render
from devenv.backends.tools import Tool, tool_of_version
from devenv.components import prepare
from devenv.core import Finding, Steps, facts, kinds
from devenv.core.proxies import proxies
from devenv.engine import Change, Step, Wait, Work, scope
from devenv.errors import HostError
from devenv.labs.host.clusters.attachments import Attachment
from devenv.labs.host.clusters.base import OwnCluster
from devenv.labs.host.part import Image

ATTEMPTS = 3
# Where minikube puts its node, which its own clients must reach without a proxy.
NODE_SUBNETS = "192.168.39.0/24", "192.168.49.0/24", "10.96.0.0/12"


class MinikubeCluster(OwnCluster):
    kube_context = PROFILE

    @cached_property
    def program(self) -> Tool:
        return tool_of_version("minikube", self.settings.minikube_version, self.settings.devenv_cache_dir)

    def tools(self) -> Iterator[Tool]:
        yield from (*super().tools(), self.program)

    @property
    def arguments(self) -> list[str]:
        settings = self.settings
        image = next(map(self.catalog.reference, self.images()), None)
        ours = minikube.start_arguments(settings.minikube_driver, settings.libvirt_default_uri, image)
        return ours + shlex.split(settings.devenv_minikube_args)

    @abstractmethod
    def driver_variables(self) -> dict[str, str]: ...

    @abstractmethod
    def has_node(self) -> bool:
        """Whether there is a domain or a container of minikube's name, whoever made it."""

    def before_use(self) -> Work:
        """Whatever restarts the node."""
        yield from ()

    def pods_reach_ironic(self) -> bool:
        return self.lab.ironic_address.version == 4

    def steps(self) -> Iterator[Step]:
        yield prepare.cache_step("minikube", [self.program.artifact], needs=())
        needs = "minikube", Steps.FOLDER, *(image.step for image in self.images())
        after = Steps.LIBVIRT, "minikube-driver"
        yield Step(Steps.KUBERNETES, "launch", self._kubernetes, needs, ATTEMPTS * 1200, after)
        yield from super().steps()

    def validate(self) -> None:
        super().validate()
        if not self._is_ours and (self._minikube.exists or self.has_node()):
            raise HostError(
                "a minikube cluster exists, and this lab did not make it",
                hint="Remove it with `minikube delete`, or use another kind of lab.",
            )

    def destructive_changes(self) -> Iterator[str]:
        if self._is_ours and self.ledger.get(facts.CLUSTER) not in ("", self._revision):
            yield "the minikube cluster would be made anew, with another driver, image or arguments"

    def statuses(self) -> Iterator[ServiceStatus]:
        if self._is_ours:
            yield ServiceStatus(PROFILE, self.is_running())

    service = PROFILE

    def stop(self) -> None:
        self._minikube.stop()

    def run(self, *argv: str) -> str:
        return self._minikube.run(*argv)

    def start(self, *, anew: bool = False) -> None:
        """A cluster that was never up is removed between attempts. One that holds something never is."""
        for attempt in range(1, ATTEMPTS + 1):
            if anew and self._minikube.exists:
                self._minikube.delete()
            try:
                self._minikube.start(self.arguments)
                return
            except CommandError as error:
                if attempt == ATTEMPTS:
                    raise
                reason = error.output.rpartition("Exiting due to ")[2].strip().partition("\n")[0][:300]
                scope.notice(f"minikube did not start (attempt {attempt} of {ATTEMPTS}): {reason}")

    @property
    def _is_ours(self) -> bool:
        return self.ledger.owns(kinds.MINIKUBE, PROFILE)

    @property
    def _place(self) -> dict[str, str]:
        home = minikube.home(self.settings.variables, self.settings.home)
        return {"MINIKUBE_HOME": str(home), "KUBECONFIG": str(self.layout.kubeconfig), **self.driver_variables()}

    @property
    def _minikube(self) -> Minikube:
        return Minikube(self.program.path, self._place | proxies(self.lab, *NODE_SUBNETS))

    @property
    def _revision(self) -> str:
        return fingerprint(*self.arguments)

    def _kubernetes(self) -> Work:
        if not self._minikube.exists or self.ledger.get(facts.CLUSTER) != self._revision:
            yield Change("create", "minikube cluster", self._create)
        elif not (self.is_running() and self.layout.kubeconfig.exists()):
            yield Change("update", "minikube cluster", self.start)
        yield from self.before_use()
        yield Wait(self.wait, "Kubernetes", self.kubernetes.is_ready)

    def _create(self) -> None:
        ledger = self.ledger
        ledger.claim(kinds.MINIKUBE, PROFILE, kinds.MinikubeDetails(program=str(self.program.path), env=self._place))
        ledger.forget(facts.CLUSTER)
        self.start(anew=True)
        ledger.set(facts.CLUSTER, self._revision)


class MinikubeInContainer(MinikubeCluster):
    def images(self) -> Iterator[Image]:
        if self.settings.minikube_base_image:
            yield Image("MINIKUBE_BASE", self.settings.minikube_base_image, "host alone")

    def driver_variables(self) -> dict[str, str]:
        return self.runtime.engine.variables if self.runtime.answers else {}

    def has_node(self) -> bool:
        return self.runtime.answers and self.runtime.engine.state_of(PROFILE) is not None

    def is_running(self) -> bool:
        return bool(self.container_pid())

    def container_pid(self) -> int:
        state = self.runtime.engine.state_of(PROFILE) if self.runtime.answers else None
        return int(state["Pid"]) if state and state["Running"] else 0


class MinikubeInVm(MinikubeCluster):
    def packages(self) -> Iterator[str]:
        yield from ("vms", "bindings")

    def findings(self) -> Iterator[Finding]:
        reason, remedy = machine.why_no_kvm(), f"set MINIKUBE_DRIVER={self.settings.container_runtime}"
        yield Finding("minikube's kvm2 driver", f"no KVM, as {reason}" if reason else "KVM", "KVM", remedy, not reason)

    def driver_variables(self) -> dict[str, str]:
        return {"LIBVIRT_DEFAULT_URI": self.settings.libvirt_default_uri}

    def steps(self) -> Iterator[Step]:
        needs = Steps.PACKAGES, Steps.BRIDGES
        yield Step("minikube-driver", "configure", self.root_work, needs, after=(Steps.LIBVIRT,))
        yield from super().steps()

    def root_work(self) -> Work:
        return daemons.ensure_libvirt_started(self.settings.libvirt_default_uri)

    def has_node(self) -> bool:
        return self._power() is not None

    def is_running(self) -> bool:
        return self._power() == "on"

    def before_use(self) -> Work:
        """minikube's system does not see a NIC that is plugged in while it runs."""
        if self._missing_attachments():
            yield Change("update", "minikube's NICs", self._restart_with_attachments)

    def attach(self) -> None:
        with hypervisor.connected(self.settings.libvirt_default_uri) as libvirt:
            for attachment in self._missing_attachments():
                libvirt.attach(libvirt.domains()[PROFILE], render("libvirt/attachment.xml", attachment=attachment))

    def _power(self) -> str | None:
        with hypervisor.connected(self.settings.libvirt_default_uri) as libvirt:
            return libvirt.power().get(PROFILE)

    def _missing_attachments(self) -> list[Attachment]:
        with hypervisor.connected(self.settings.libvirt_default_uri) as libvirt:
            domain = libvirt.domains().get(PROFILE)
        return [attachment for attachment in self.attachments if not (domain and attachment.mac in domain.macs)]

    def _restart_with_attachments(self) -> None:
        self._minikube.stop()
        self.attach()
        self.start()
