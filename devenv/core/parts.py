"""A lab in its place. Three choices are made here, once: where it runs, what its nodes are, and who drives them."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from devenv.backends.files import File
from devenv.backends.ironic_api import IronicApi, IronicError, IronicNode
from devenv.backends.kube import Kubernetes
from devenv.backends.services import ServiceStatus
from devenv.backends.web import LabClient
from devenv.engine.ledger import Ledger
from devenv.engine.steps import Step
from devenv.engine.waiting import NotYetError, last_lines
from devenv.errors import UsageError
from devenv.model.lab import Lab
from devenv.model.nodes import Node
from devenv.phases.credentials import Credentials

if TYPE_CHECKING:
    from devenv.backends.containers import Engine
    from devenv.phases.ipxe import IpxeBuild


@dataclass(frozen=True)
class Check:
    """Something that `verify` reports by name. The probe raises a DevenvError to say why it fails."""

    name: str
    probe: Callable[[], object]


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
class Consent:
    """Something of the user's that the lab will change. The lab remembers by `key` that the user agreed."""

    key: str
    describe: Callable[[], str]


class Part:
    """What a site, its nodes and their management can each add to a lab."""

    def packages(self) -> Iterator[str]:
        """Sections of the table of system packages."""
        yield from ()

    def findings(self) -> Iterator[Finding]:
        """What `doctor` reports about the host, and `up` requires of it."""
        yield from ()

    def notices(self) -> Iterator[str]:
        """Doubts about the settings, which are told before anything changes."""
        yield from ()

    def refuse(self) -> None:
        """Raise for what is known to go wrong, before anything changes."""

    def losses(self) -> Iterator[str]:
        """What converging would destroy, and so needs --recreate."""
        yield from ()

    def consents(self) -> Iterator[Consent]:
        """What launching needs --yes for."""
        yield from ()

    def steps(self) -> Iterator[Step]:
        yield from ()

    def files(self) -> Iterator[File]:
        """What `render` writes: our own files that hold no generated secret."""
        yield from ()

    def checks(self) -> Iterator[Check]:
        yield from ()

    def warnings(self) -> Iterator[str]:
        yield from ()

    def variables(self) -> dict[str, str]:
        """Additions to `devenv env`. The command must work before `up`, and without the network."""
        return {}


class Platform(Part, ABC):
    """What the nodes are. Its step `bmcs` ends when every BMC answers."""

    nodes_in_flight: int

    @abstractmethod
    def power(self) -> dict[str, str]:
        """`on` or `off` by node name, for the nodes that exist."""

    def may_hold_a_system(self, node: Node) -> bool:
        """Whether cleaning the node could destroy what was deployed on it."""
        return False

    def vital_signs(self) -> Iterator[Check]:
        """Quick checks of what nodes need to boot. One that fails ends the wait for the hosts."""
        yield from ()

    def console_log(self, node: Node) -> Path | None:
        return None

    def console_tail(self, node: Node, lines: int = 15) -> str:
        log = self.console_log(node)
        return last_lines(log, lines) if log else ""

    def console_command(self, node: Node) -> list[str] | None:
        return None

    def inner_variables(self) -> dict[str, str]:
        """Additions for `devenv exec` only, because they would mislead the user's own tools."""
        return {}


class Management(Part, ABC):
    """Who takes the hosts to `available`. Its step `hosts` ends when they are."""

    @abstractmethod
    def states(self) -> dict[str, str]:
        """By node name, for the nodes that it knows. Raises NotYetError when it cannot be asked."""

    def controllers(self) -> list[dict[str, Any]]:
        """The `controllers` of the status document."""
        return []

    def reload(self, name: str, *, stop: bool = False) -> list[Step]:
        """The steps that rebuild and restart one controller, or that stop it."""
        raise _no_controllers()

    def revision(self, name: str) -> str:
        """Changes whenever the controller's source does."""
        raise _no_controllers()


def _no_controllers() -> UsageError:
    return UsageError("this lab runs no controllers", hint="Pass --controllers bmo or all to `devenv up`.")


def label_of(state_folder: Path) -> str:
    """Marks what a lab owns. Two users' labs of one name differ, and a lost ledger does not change it."""
    return f"{state_folder.name[:24]}-{hashlib.sha256(bytes(state_folder)).hexdigest()[:8]}"


class Site(Part, ABC):
    """Where the lab runs. `online` is false for commands that must not use the network."""

    def __init__(self, lab: Lab, ledger: Ledger, *, online: bool = False) -> None:
        self.lab = lab
        self.settings = lab.settings
        self.layout = lab.layout
        self.ledger = ledger
        self.online = online
        self.may_destroy = False  # --recreate, for the losses that show only in mid-run.
        self.label = label_of(ledger.folder)
        self.credentials = Credentials(lab.settings, self.label)

    @cached_property
    def platform(self) -> Platform:
        return self.choose_platform()

    @cached_property
    def management(self) -> Management:
        return self.choose_management()

    @property
    def parts(self) -> tuple[Part, ...]:
        return self, self.ipxe, self.platform, self.management

    @cached_property
    def ipxe(self) -> "IpxeBuild":
        from devenv.phases.ipxe import IpxeBuild

        return IpxeBuild(self)

    @cached_property
    def kubernetes(self) -> Kubernetes:
        return Kubernetes(self.kubeconfig)

    def ironic_client(self, *, anonymous: bool = False) -> LabClient:
        authority = self.settings.ironic_cacert_file
        return self.http(
            self.lab.ironic_origin,
            authority=authority if self.settings.ironic_tls_setup and authority.exists() else None,
            auth=None if anonymous else (self.credentials.username, self.credentials.password),
        )

    @cached_property
    def ironic(self) -> IronicApi:
        return IronicApi(self.ironic_client())

    def ironic_nodes_in_reach(self, *more_fields: str) -> dict[str, IronicNode]:
        """Empty while Ironic is not started, is down, or has yet to restart with a new scheme or password."""
        try:
            return self.ironic.nodes(more_fields)
        except NotYetError:
            return {}
        except IronicError as error:
            if not error.refuses_the_client:
                raise
            return {}

    @abstractmethod
    def choose_platform(self) -> Platform: ...

    @abstractmethod
    def choose_management(self) -> Management: ...

    @property
    @abstractmethod
    def kubeconfig(self) -> Path: ...

    @abstractmethod
    def engine(self) -> "Engine": ...

    @abstractmethod
    def needs_root(self) -> bool:
        """Whether converging will call the privileged helper for more than packages."""

    @abstractmethod
    def endpoints(self) -> dict[str, str]:
        """`kubernetes` and `ironic`, as the user's shell reaches them."""

    @abstractmethod
    def service_statuses(self) -> list[ServiceStatus]: ...

    @abstractmethod
    def logs(self) -> dict[str, Path | Callable[[], str]]:
        """Each service's log: a file, or a way to fetch it."""

    @abstractmethod
    def http(self, origin: str, **options: Any) -> LabClient:
        """A client for an address on the lab's networks."""

    @abstractmethod
    def run(self, argv: Sequence[str | Path], *, env: Mapping[str, str] | None = None) -> str:
        """Run a short command on the lab's networks."""

    @abstractmethod
    def enter(self, argv: Sequence[str], env: Mapping[str, str]) -> NoReturn:
        """Become a command on the lab's networks, with the lab's tools on its PATH."""
