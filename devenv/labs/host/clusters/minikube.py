"""The management cluster on minikube: in a VM of the host's libvirt, or in a container."""

import shlex
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial

from devenv.backends import hypervisor, machine, minikube
from devenv.backends.cache import fingerprint
from devenv.backends.commands import CommandError
from devenv.backends.minikube import PROFILE, Minikube
from devenv.backends.services import ServiceStatus
from devenv.backends.templates import render
from devenv.backends.tools import Tool, tool_of_version
from devenv.engine import scope
from devenv.engine.steps import Change, Confirm, Step, Work
from devenv.errors import HostError
from devenv.phases import prepare
from devenv.phases.host import daemons, resources
from devenv.phases.host.clusters import legs
from devenv.phases.host.clusters.base import OwnCluster
from devenv.phases.host.part import Image
from devenv.phases.proxies import proxies
from devenv.phases.site import Finding

ATTEMPTS = 3
# Where minikube puts its node, which its own clients must reach without a proxy.
NODE_SUBNETS = "192.168.39.0/24", "192.168.49.0/24", "10.96.0.0/12"


class MinikubeCluster(OwnCluster):
    context = PROFILE

    @cached_property
    def program(self) -> Tool:
        return tool_of_version("minikube", self.settings.minikube_version, self.settings.devenv_cache_dir)

    @property
    def tools(self) -> list[Tool]:
        return [self.program]

    @property
    def arguments(self) -> list[str]:
        settings = self.settings
        image = next(map(self.site.images_in_use.reference, self.images()), None)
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
        needs = "minikube", "folder", "libvirt", "minikube-driver", *(image.step for image in self.images())
        yield Step("kubernetes", "launch", self._kubernetes, needs, timeout=ATTEMPTS * 1200)
        yield from super().steps()

    def refuse(self) -> None:
        super().refuse()
        if not self._is_ours and (self._minikube.exists or self.has_node()):
            raise HostError(
                "a minikube cluster exists, and this lab did not make it",
                hint="Remove it with `minikube delete`, or use another kind of lab.",
            )

    def losses(self) -> Iterator[str]:
        if self._is_ours and self.site.ledger.fact("cluster") not in (None, self._revision):
            yield "the minikube cluster would be made anew, with another driver, image or arguments"

    def statuses(self) -> Iterator[ServiceStatus]:
        if self._is_ours:
            yield ServiceStatus(PROFILE, self.is_running())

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
        return self.site.ledger.owns(resources.MINIKUBE, PROFILE)

    @property
    def _place(self) -> dict[str, str]:
        home = minikube.home(self.settings.variables, self.settings.home)
        return {"MINIKUBE_HOME": str(home), "KUBECONFIG": str(self.site.kubeconfig), **self.driver_variables()}

    @property
    def _minikube(self) -> Minikube:
        return Minikube(self.program.path, self._place | proxies(self.lab, *NODE_SUBNETS))

    @property
    def _revision(self) -> str:
        return fingerprint(*self.arguments)

    def _kubernetes(self) -> Work:
        if not self._minikube.exists or self.site.ledger.fact("cluster") != self._revision:
            yield Change("create", "minikube cluster", self._create)
        elif not (self.is_running() and self.site.kubeconfig.exists()):
            yield Change("update", "minikube cluster", self.start)
        yield from self.before_use()
        yield Confirm(partial(self.wait, "Kubernetes", self.site.kubernetes.is_ready))

    def _create(self) -> None:
        ledger = self.site.ledger
        ledger.claim(resources.MINIKUBE, PROFILE, program=str(self.program.path), env=self._place)
        ledger.record(cluster=None)
        self.start(anew=True)
        ledger.record(cluster=self._revision)


class MinikubeInContainer(MinikubeCluster):
    def images(self) -> Iterator[Image]:
        if self.settings.minikube_base_image:
            yield Image("MINIKUBE_BASE", self.settings.minikube_base_image, "host alone")

    def driver_variables(self) -> dict[str, str]:
        return self.site.runtime.engine.variables if self.site.runtime.answers else {}

    def has_node(self) -> bool:
        return self.site.runtime.answers and self.site.runtime.engine.state_of(PROFILE) is not None

    def is_running(self) -> bool:
        return bool(self._pid)

    def root_work(self) -> Work:
        return self.attached()

    def attached(self) -> Work:
        return legs.of_container(self.legs, self.site, self._pid)

    @property
    def _pid(self) -> int:
        state = self.site.runtime.engine.state_of(PROFILE) if self.site.runtime.answers else None
        return int(state["Pid"]) if state and state["Running"] else 0


class MinikubeInVm(MinikubeCluster):
    def packages(self) -> Iterator[str]:
        yield "vms"

    def findings(self) -> Iterator[Finding]:
        reason, remedy = machine.why_no_kvm(), f"set MINIKUBE_DRIVER={self.settings.container_runtime}"
        yield Finding("minikube's kvm2 driver", f"no KVM, as {reason}" if reason else "KVM", "KVM", remedy, not reason)

    def driver_variables(self) -> dict[str, str]:
        return {"LIBVIRT_DEFAULT_URI": self.settings.libvirt_default_uri}

    def steps(self) -> Iterator[Step]:
        yield Step("minikube-driver", "configure", self.root_work, ("libvirt", "packages", "bridges"))
        yield from super().steps()

    def root_work(self) -> Work:
        return daemons.libvirt_started(self.settings.libvirt_default_uri)

    def has_node(self) -> bool:
        return self._power() is not None

    def is_running(self) -> bool:
        return self._power() == "on"

    def before_use(self) -> Work:
        """minikube's system does not see a NIC that is plugged in while it runs."""
        if self._missing_legs():
            yield Change("update", "minikube's NICs", self._restart_with_legs)

    def attach(self) -> None:
        with hypervisor.connected(self.settings.libvirt_default_uri) as libvirt:
            for leg in self._missing_legs():
                libvirt.attach(libvirt.domains()[PROFILE], render("libvirt/leg.xml", leg=leg))

    def _power(self) -> str | None:
        with hypervisor.connected(self.settings.libvirt_default_uri) as libvirt:
            return libvirt.power().get(PROFILE)

    def _missing_legs(self) -> list[legs.Leg]:
        with hypervisor.connected(self.settings.libvirt_default_uri) as libvirt:
            domain = libvirt.domains().get(PROFILE)
        return [leg for leg in self.legs if not (domain and leg.mac in domain.macs)]

    def _restart_with_legs(self) -> None:
        self._minikube.stop()
        self.attach()
        self.start()
