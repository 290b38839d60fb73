"""What every part of a lab knows, and none of them changes."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from devenv.backends.sandbox import Sandbox
from devenv.config import Settings
from devenv.core.credentials import Credentials
from devenv.core.facts import Pivot
from devenv.engine import Ledger
from devenv.model.lab import LabSpec
from devenv.model.layout import Layout


def lab_id_of(state_folder: Path) -> str:
    """Marks what a lab owns. Two users' labs of one name get different ids, and a lost ledger changes nothing."""
    return f"{state_folder.name[:24]}-{hashlib.sha256(bytes(state_folder)).hexdigest()[:8]}"


@dataclass(frozen=True)
class Privileges:
    rootless: bool = False
    obstacle: str = ""  # What stands in the way of a rootless lab. It is known only until the lab is made.


@dataclass(frozen=True)
class Context:
    lab: LabSpec
    ledger: Ledger
    lab_id: str
    credentials: Credentials
    label: str  # Marks the lab's objects in Kubernetes. It is the id of the lab in which the state began.
    pivot: Pivot  # Where the controllers and Ironic are to be.
    online: bool = False  # False for the commands that must not use the network.
    may_destroy: bool = False  # --recreate, for the destructive changes that show only in mid-run.
    keeps_code: bool = False  # What runs is started again as it is, whatever its checkout holds by now.
    privileges: Privileges = Privileges()

    @property
    def sandbox(self) -> Sandbox:
        return Sandbox(self.lab_id, self.ledger.folder if self.privileges.rootless else None)

    @property
    def settings(self) -> Settings:
        return self.lab.settings

    @property
    def layout(self) -> Layout:
        return self.lab.layout


@dataclass(eq=False)
class InContext:
    """A base for classes that work on one lab. The fields that a subclass adds are all else that it depends on."""

    context: Context

    def __post_init__(self) -> None:
        self.lab, self.settings, self.layout = self.context.lab, self.context.settings, self.context.layout
        self.ledger, self.lab_id, self.credentials = self.context.ledger, self.context.lab_id, self.context.credentials
