"""The interface of a lab's parts, and the three parts that every lab has: its provider, platform and registrar."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from devenv.backends.files import SECRET, File
from devenv.backends.ironic_api import IronicApi
from devenv.backends.kube import Kubernetes
from devenv.backends.services import ServiceStatus
from devenv.backends.tools import Tool
from devenv.core.conditions import Condition, WayOut, run_in_order
from devenv.core.context import InContext
from devenv.core.transport import Transport
from devenv.documents import ControllerStatus
from devenv.engine import Step, Work, last_lines
from devenv.errors import UsageError
from devenv.model.controllers import ALL, what_runs
from devenv.model.nodes import Node

KUBERNETES_IS_READY, IRONIC_IS_READY = "Kubernetes is ready", "Ironic has a conductor"


class FetchedLog(Protocol):
    def __call__(self, *, stamped: bool = False) -> str:
        """The log of a container or a pod. With `stamped`, each line begins with its time and a space."""


Log = Path | FetchedLog


@dataclass(frozen=True)
class Check:
    """Something that `verify` reports by name. The probe raises a DevenvError to say why it fails."""

    name: str
    probe: Callable[[], object]
    is_slow: bool = False  # It may take longer than `status` can wait, although all is well.


@dataclass(frozen=True)
class Probe:
    """A quick question that shows whether a service answers. `behind` are the services that it passes through.

    `shown_by` names a check that asks the service too. While that check passes quickly, the probe is spared.
    """

    service: str
    ask: Callable[[], object]
    behind: tuple[str, ...] = ()
    shown_by: str = ""


@dataclass(frozen=True)
class Restart:
    """How to restart a service. `steps` are those of the lab that must follow, if `apply` does only a part."""

    apply: Callable[[], object]
    steps: tuple[str, ...] = ()


@dataclass(frozen=True)
class Finding:
    """One thing that the lab needs of the host."""

    subject: str
    found: str
    needed: str
    remedy: str
    ok: bool

    def describe(self) -> str:
        if self.ok:
            return f"OK - {self.subject}: {self.found}"
        return f"FAIL - {self.subject}: found {self.found}, needed {self.needed}; {self.remedy}"


@dataclass(frozen=True)
class Confirmation:
    """Something of the user's that the lab will change. The lab remembers by `key` that the user agreed."""

    key: str
    describe: Callable[[], str]


@dataclass(eq=False)
class Part(InContext):
    """One subject of a lab. A part overrides the methods for what it adds."""

    def packages(self) -> Iterator[str]:
        """Sections of the table of system packages."""
        yield from ()

    def findings(self) -> Iterator[Finding]:
        """What `doctor` reports about the host, and `up` requires of it."""
        yield from ()

    def notices(self) -> Iterator[str]:
        """Doubts about the settings, which are told before anything changes."""
        yield from ()

    def validate(self) -> None:
        """Raise for what is known to go wrong, before anything changes."""

    def destructive_changes(self) -> Iterator[str]:
        """What converging would destroy, and so needs --recreate."""
        yield from ()

    def confirmations(self) -> Iterator[Confirmation]:
        """What launching needs --yes for."""
        yield from ()

    def steps(self) -> Iterator[Step]:
        yield from ()

    def files(self) -> Iterator[File]:
        """What `render` writes: our own files that hold no generated secret."""
        yield from ()

    def checks(self) -> Iterator[Check]:
        yield from ()

    def probes(self) -> Iterator[Probe]:
        yield from ()

    def warnings(self) -> Iterator[str]:
        yield from ()

    def variables(self) -> dict[str, str]:
        """Additions to `devenv env`. The command must work before `up`, and without the network."""
        return {}

    def inner_variables(self) -> dict[str, str]:
        """Additions for `devenv exec` only, because they would mislead the user's own tools."""
        return {}

    def tools(self) -> Iterator[Tool]:
        """Programs that `devenv exec` puts on the PATH."""
        yield from ()


@dataclass
class Platform(Part, ABC):
    """What the nodes are. Its step `bmcs` ends when every BMC answers."""

    transport: Transport

    hides_its_disks: ClassVar[bool] = False  # Then only the ledger can tell that a node may hold a system.

    @property
    def nodes_in_flight(self) -> int:
        """How many nodes Ironic should work on at once."""
        return 20

    @property
    def seconds_for_an_agent(self) -> float:
        """An agent that has not called Ironic for this long never will."""
        return 1800

    def faulty(self) -> set[str]:
        """The names of the nodes that have injected faults."""
        return set()

    @abstractmethod
    def power(self) -> dict[str, str]:
        """`on` or `off` by node name, for the nodes that exist."""

    def may_hold_a_system(self, node: Node) -> bool:
        """Whether cleaning the node could destroy what was deployed on it."""
        return False

    def ensure_systems_on(self) -> Work:
        """Switch on the nodes that have a system on their disks, as far as the lab can without Ironic."""
        yield from ()

    def liveness_checks(self) -> Iterator[Check]:
        """Quick checks of what nodes need to boot. One that fails ends the wait for the hosts."""
        yield from ()

    def console_log(self, node: Node) -> Path | None:
        return None

    def console_tail(self, node: Node, lines: int = 15) -> str:
        log = self.console_log(node)
        return last_lines(log, lines) if log else ""

    def console_command(self, node: Node) -> list[str] | None:
        return None


@dataclass
class Registrar(Part, ABC):
    """Who registers the hosts and takes them to `available`. Its step `hosts` ends when they are."""

    kubernetes: Kubernetes
    ironic: IronicApi
    platform: Platform

    check_of_hosts: ClassVar[str]  # What `verify` calls the check of their conditions.
    hosts_hold_the_state: ClassVar[bool]  # Whether a deployment is lost with its BareMetalHost.

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes that it registers."""
        return self.lab.registered_nodes

    @abstractmethod
    def conditions(self) -> dict[str, Condition]:
        """By node name, for the nodes that it knows. Raises NotYetError when it cannot be asked."""

    def command_to_free(self, host: Condition) -> str:
        return f"devenv deprovision host {host.name}"

    def way_out(self, stuck: Sequence[Condition], last: str = "devenv up") -> str:
        """The commands that make these hosts ready."""
        faulty = self.platform.faulty() if stuck else set()
        mending = [f"devenv fault clear {host.name}" for host in stuck if host.name in faulty]
        freeing = [self.command_to_free(host) for host in stuck if host.stage.way_out is WayOut.DEPROVISION]
        return run_in_order([*mending, *freeing, last])

    def controllers(self) -> list[ControllerStatus]:
        """The `controllers` of the status document."""
        return []

    def reload(self, name: str, steps: Sequence[Step], *, stop: bool) -> list[Step]:
        """The steps that rebuild and restart one controller, or that stop it. `steps` are those of the whole lab."""
        raise _no_controllers()

    def revision(self, name: str) -> str:
        """Changes whenever the controller's source does."""
        raise _no_controllers()


def _no_controllers() -> UsageError:
    return UsageError("this lab runs no controllers", hint="Pass --controllers bmo or all to `devenv up`.")


def _ironic_has_an_image() -> UsageError:
    return UsageError(
        "in a host lab Ironic runs from an image, which `reload` does not build",
        hint="With IRONIC_FROM_SOURCE=true and IRONIC_SOURCE, `devenv up` builds your edits into the image.",
    )


class Provider(Part, ABC):
    """Where the lab runs: in a sandbox of its own, or on the host."""

    @abstractmethod
    def needs_root(self) -> bool:
        """Whether converging will call the privileged helper for more than packages."""

    @abstractmethod
    def endpoints(self) -> dict[str, str]:
        """`kubernetes` and `ironic`, as the user's shell reaches them."""

    @abstractmethod
    def status_sources(self) -> list[tuple[str, Callable[[], list[ServiceStatus]]]]:
        """The ways to learn of the lab's services, each with the name of the program that it asks."""

    def service_statuses(self) -> list[ServiceStatus]:
        return [status for _, ask in self.status_sources() for status in ask()]

    @abstractmethod
    def restarts(self) -> dict[str, Restart]:
        """By the name of the service."""

    @abstractmethod
    def logs(self) -> dict[str, Log]:
        """Each service's log: a file, or a way to fetch it."""

    def ensure_workload_access(self, kubeconfig: Path, original: str) -> Work:
        """Write a kubeconfig for the user's shell, from the one that Cluster API has made."""
        return File(kubeconfig, original, SECRET).changes()

    def ensure_no_workload_access(self) -> Work:
        yield from ()

    def reload_ironic(self, steps: Sequence[Step]) -> list[Step]:
        """The steps that restart Ironic on the code of its checkout. `steps` are those of the whole lab."""
        raise _ironic_has_an_image()

    def ironic_revision(self) -> str:
        """Changes whenever Ironic's checkout does."""
        raise _ironic_has_an_image()

    def notices(self) -> Iterator[str]:
        for controller in ALL:
            if controller not in self.lab.controllers and controller.users_arguments(self.settings):
                yield f"{controller.arguments_setting} has no effect: {what_runs(self.lab.controllers)}"

    def is_new(self) -> bool:
        """Whether the lab can have snapshots, and has as yet no state that a user could have changed."""
        return False

    def search_path(self, users: str) -> str:
        """The PATH of `devenv exec`, less the parts' tools."""
        return users


def tool_folders(parts: Iterable[Part]) -> list[str]:
    """The folders in the cache that hold the parts' tools. The user's PATH has the other tools already."""
    return list(dict.fromkeys(str(tool.path.parent) for part in parts for tool in part.tools() if tool.artifact))


@dataclass
class Assembly(InContext):
    """A whole lab, as the workflows see it. No part knows the assembly."""

    transport: Transport
    kubernetes: Kubernetes
    ironic: IronicApi
    provider: Provider
    platform: Platform
    registrar: Registrar
    parts: Sequence[Part]


@dataclass(eq=False)
class OnLab:
    """A base for classes that use a whole lab, and are no part of it."""

    assembly: Assembly

    def __post_init__(self) -> None:
        whole = self.assembly
        self.lab, self.settings, self.layout, self.ledger = whole.lab, whole.settings, whole.layout, whole.ledger
        self.transport, self.kubernetes, self.ironic = whole.transport, whole.kubernetes, whole.ironic
