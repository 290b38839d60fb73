"""Where a host stands, whoever registers it, and what each command does with a host that stands there."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto


class Act(Enum):
    LEAVE = auto()  # The host counts as ready.
    DRIVE = auto()  # Retry what had failed before, and wait until the host is at rest.
    WRITE = auto()  # Write the image, or wait for the same image.
    WIPE = auto()  # Take the host to `available`; `provision` then writes to it.
    REFUSE = auto()  # At once, and with the stage's way out.


class WayOut(Enum):
    """What `doctor` and a failed command advise for a host that is stuck."""

    NONE = auto()
    UP = auto()
    DEPROVISION = auto()


class Stage(Enum):
    """components/enrollment/states.py puts every state of Ironic and of BMO into one of these."""

    # fmt: off
    #             meaning                        in use  up         provision   deprovision way out
    FREE        = "available",                   False,  Act.LEAVE, Act.WRITE,  Act.WIPE,   WayOut.NONE
    ENROLLING   = "on its way to available",     False,  Act.DRIVE, Act.REFUSE, Act.REFUSE, WayOut.UP
    WIPING      = "being cleaned",               False,  Act.DRIVE, Act.WIPE,   Act.WIPE,   WayOut.UP
    LEAVING     = "being deleted",               False,  Act.DRIVE, Act.REFUSE, Act.REFUSE, WayOut.UP
    DEPLOYING   = "being given an image",        True,   Act.DRIVE, Act.WRITE,  Act.WIPE,   WayOut.DEPROVISION
    DEPLOYED    = "running an image",            True,   Act.LEAVE, Act.WRITE,  Act.WIPE,   WayOut.NONE
    UNREACHABLE = "out of reach of its BMC",     True,   Act.DRIVE, Act.WRITE,  Act.WIPE,   WayOut.UP
    TENDED      = "being serviced or rescued",   True,   Act.DRIVE, Act.REFUSE, Act.WIPE,   WayOut.DEPROVISION
    HELD        = "stopped at the user's wish",  True,   Act.LEAVE, Act.REFUSE, Act.WIPE,   WayOut.DEPROVISION
    BROKEN      = "left by a failed deployment", True,   Act.DRIVE, Act.WIPE,   Act.WIPE,   WayOut.DEPROVISION
    THEIRS      = "taken out of the lab's care", True,   Act.LEAVE, Act.REFUSE, Act.REFUSE, WayOut.NONE
    # fmt: on

    def __init__(self, meaning: str, in_use: bool, up: Act, provision: Act, deprovision: Act, way_out: WayOut) -> None:
        self.meaning, self.in_use, self.way_out = meaning, in_use, way_out
        self.up, self.provision, self.deprovision = up, provision, deprovision


@dataclass(frozen=True)
class Condition:
    name: str
    state: str  # In Ironic's or BMO's own words.
    stage: Stage
    error: str = ""
    consumer: str = ""
    claim: str = ""  # What the user has done to make the host theirs, such as "detached".
    is_moved: bool = False

    @property
    def is_ready(self) -> bool:
        return self.stage.up is Act.LEAVE

    @property
    def is_in_use(self) -> bool:
        """Such a host is never removed, enrolled anew or cleaned without --recreate."""
        return self.stage.in_use or bool(self.consumer)

    def summary(self) -> str:
        also = [self.claim] * bool(self.claim) + [f"used by {self.consumer}"] * bool(self.consumer)
        return " and ".join([f"{self.name} is `{self.state}`", *also])

    def describe(self) -> str:
        return f"{self.summary()}: {self.error}" if self.error else self.summary()


def run_in_order(commands: Iterable[str]) -> str:
    """A remedy, in the form in which users read it and tests follow it."""
    return f"Run {', then '.join(f'`{command}`' for command in dict.fromkeys(commands))}."
