"""The simulator's configuration file."""

from collections import Counter
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from devenv.errors import UsageError

MIB, GIB = 2**20, 2**30
MANUFACTURER = "Metal3"
MODEL = "Simulated node"
# What a lab serves in place of images. It is long enough for xorriso, which writes a table into a boot loader.
PLACEHOLDER = "Fake nodes never run this file, but Ironic needs it to exist.\n" * 64

Port = Annotated[int, Field(ge=1, le=65535)]
Mac = Annotated[str, StringConstraints(to_lower=True, pattern=r"^([0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}$")]
Uuid = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$")]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Disk(Frozen):
    name: str  # As under /dev.
    size_gib: float = Field(gt=0)
    serial: str | None = None

    @property
    def path(self) -> str:
        return f"/dev/{self.name.removeprefix('/dev/')}"

    @property
    def size(self) -> int:
        return round(self.size_gib * GIB)


class Nic(Frozen):
    name: str
    mac: Mac
    ip: str | None = None


class NodeSpec(Frozen):
    name: str
    uuid: Uuid
    hostname: str | None = None  # As DHCP would give it. The default is the name.
    boot_mode: Literal["UEFI", "UEFISecureBoot", "legacy"] = "UEFI"
    architecture: str = "x86_64"
    vcpus: int = Field(gt=0)
    memory_mib: int = Field(gt=0)
    disks: tuple[Disk, ...] = Field(min_length=1)
    nics: tuple[Nic, ...] = Field(min_length=1)  # The node boots from the first NIC.


class SimulatorConfig(Frozen):
    address: str  # Listened on, and given to Ironic as the address of every agent.
    bmc_port: Port = 8000
    agent_port: Port = 9999
    certificate: Path  # Names `address`, and is self-signed or followed by its CA: Ironic checks agents against it.
    key: Path
    username: str
    password: str = Field(repr=False)
    ironic_url: str = Field(pattern=r"^https?://")
    ironic_ca: Path | None = None
    ironic_insecure: bool = False  # Accept any certificate from Ironic.
    boot_url: str | None = None  # Where Ironic serves its scripts for iPXE.
    # Nodes download only from these networks, from `address` and from Ironic's host.
    networks: tuple[IPv4Network | IPv6Network, ...] = ()
    min_boot_seconds: float = Field(default=0, ge=0)
    max_boot_seconds: float = Field(default=0, ge=0)
    state_file: Path
    control_socket: Path
    nodes: tuple[NodeSpec, ...]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.min_boot_seconds > self.max_boot_seconds:
            raise ValueError("min_boot_seconds is above max_boot_seconds")
        identities = {
            "name": [node.name for node in self.nodes],
            "UUID": [node.uuid for node in self.nodes],
            "MAC": [nic.mac for node in self.nodes for nic in node.nics],
        }
        for kind, values in identities.items():
            if repeated := [value for value, count in Counter(values).items() if count > 1]:
                raise ValueError(f"the {kind} {repeated[0]} is used more than once")
        return self

    @property
    def agent_url(self) -> str:
        host = f"[{self.address}]" if ":" in self.address else self.address
        return f"https://{host}:{self.agent_port}"

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from error
        except ValidationError as error:
            raise UsageError(f"{path}: {first_problem(error)}") from None


def first_problem(error: ValidationError) -> str:
    """One line about a validation error. It leaves out the input, which may hold a password."""
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    return f"{place}: {problem['msg']}" if place else problem["msg"]
