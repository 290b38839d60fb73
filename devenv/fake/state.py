"""What survives a restart, and the file that holds it."""

import asyncio
import logging
import os
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from devenv.errors import DevenvError
from devenv.fake.config import first_problem
from devenv.fake.faults import Fault
from devenv.fake.kinds import FaultKind

log = logging.getLogger(__name__)

BATCH_SECONDS = 1

BootTarget = Literal["None", "Pxe", "Hdd", "Cd", "UefiHttp"]
BootOverride = Literal["Disabled", "Once", "Continuous"]
BootMode = Literal["UEFI", "Legacy"]
BootedSystem = Literal["agent", "live", "disk"]
BiosValue = str | bool | int

FIRST_FIRMWARE = "1.0.0"


class Volume(BaseModel):
    """A volume of the RAID controller, or a software array. It and its members are known by their paths in /dev."""

    device: str
    name: str
    level: str
    size: int
    members: list[str]

    @property
    def identity(self) -> str:
        return self.device.removeprefix("/dev/")


class Deployment(BaseModel):
    """An image that an agent is writing."""

    url: str
    authorization: str | None
    checksum: str
    algorithm: str | None
    format: str | None
    is_streamed: bool
    device: str
    device_size: int


class AgentState(BaseModel):
    """An agent's state, which lasts from its boot until its node loses power."""

    boot_image: str | None = None
    may_be_another_system: bool = False  # Until the node has read its boot medium.
    ironic_uuid: str | None = None
    token: str | None = None
    heartbeat_timeout: float = 300
    allows_md5: bool = True
    image_formats: list[str] = Field(default_factory=lambda: ["raw", "qcow2", "iso"])
    inspection_due: bool = True
    awaits_ironic: bool = True
    commands: list[dict[str, Any]] = Field(default_factory=list)
    deployment: Deployment | None = None
    root_arrays: dict[str, bool] = Field(default_factory=dict)  # What is_root_volume said of the arrays that it built.

    @property
    def has_failed(self) -> bool:
        return bool(self.commands) and self.commands[-1]["command_status"] == "FAILED"


class NodeState(BaseModel):
    powered: bool = False
    boot_target: BootTarget = "None"
    boot_override: BootOverride = "Disabled"
    boot_mode: BootMode | None = None  # None, here and for secure boot, means as configured.
    secure_boot: bool | None = None
    http_boot_uri: str | None = None
    media: str | None = None
    bios: dict[str, BiosValue] = Field(default_factory=dict)
    pending_bios: dict[str, BiosValue] = Field(default_factory=dict)
    bios_version: str = FIRST_FIRMWARE
    pending_bios_version: str | None = None
    bmc_version: str = FIRST_FIRMWARE
    update_error: str | None = None  # Of the last firmware update.
    volumes: list[Volume] = Field(default_factory=list)
    arrays: list[Volume] = Field(default_factory=list)
    has_image: bool = False
    image_device: str | None = None  # None means the first disk.
    runs_live_iso: bool = False
    agent: AgentState | None = None
    faults: dict[FaultKind, Fault] = Field(default_factory=dict)


class State(BaseModel):
    format: Literal[1] = 1
    nodes: dict[str, NodeState] = Field(default_factory=dict)  # By UUID.
    sessions: dict[str, str] = Field(default_factory=dict)  # Redfish tokens to session ids, oldest first.


class StateFile:
    """Gathers the changes of a short while into one atomic write."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._pending: asyncio.TimerHandle | None = None
        try:
            self.state = State.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            self.state = State()
        except ValidationError as error:
            raise DevenvError(
                f"cannot use the state in {path}: {first_problem(error)}",
                hint="Use the devenv that wrote it, or remove it to start with every node powered off.",
            ) from None

    def changed(self) -> None:
        if self._pending is None:
            self._pending = asyncio.get_running_loop().call_later(BATCH_SECONDS, self._save_batch)

    def save(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        draft = self._path.with_name(f".{self._path.name}.new")
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="utf-8") as file:
            file.write(self.state.model_dump_json())
            file.flush()
            os.fdatasync(file.fileno())
        draft.replace(self._path)

    def _save_batch(self) -> None:
        self._pending = None
        try:
            self.save()
        except OSError as error:
            log.error("cannot save the state, and will try again at the next change: %s", error)
