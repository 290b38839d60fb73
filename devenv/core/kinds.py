"""The kinds of resource that a ledger lists, with their details. The names are stored, and so cannot change."""

from typing import Any, Literal, TypedDict


class PathDetails(TypedDict, total=False):
    stamp: str  # If the file's stamp differs from this one, the user has replaced the file, and it stays.
    sparing: str  # A folder inside the path, which stays if it holds the user's files.


class EngineAddress(TypedDict):
    runtime: str
    socket: str


class AttachedInterface(TypedDict):
    bridge: str
    before: dict[str, Any]


class MinikubeDetails(TypedDict):
    program: str
    env: dict[str, str]


class ContextDetails(TypedDict):
    file: str
    previous: str  # The context that was current before.
    made_file: bool


PATH = Kind[PathDetails]("path")
RETAINED_PATH = Kind[PathDetails]("keepsake", survives_down=True)
WORKING_FOLDER = Kind[PathDetails]("folder", survives_down=True)
SANDBOX = Kind[object]("sandbox")

HOST_LOCK = Kind[object]("tenancy")
LINKS = Kind[object]("links")
INTERFACE = Kind[AttachedInterface]("interface")
VETH = Kind[dict[Literal["label"], str]]("link")
FIREWALL = Kind[dict[Literal["rules"], dict[str, Any]]]("firewall")
LIBVIRT = Kind[dict[Literal["uri"], str]]("libvirt")
CONTAINERS = Kind[EngineAddress]("containers")
KIND_NETWORK = Kind[EngineAddress]("network")
KIND_CLUSTER = Kind[EngineAddress]("cluster")
MINIKUBE = Kind[MinikubeDetails]("minikube cluster")
APPLIED_OBJECTS = Kind[dict[Literal["file", "listing", "identity"], str]]("objects in context")
CONTEXT = Kind[ContextDetails]("context")
PROVIDER_ENTRY = Kind[dict[Literal["made_file"], bool]]("provider in")

BY_NAME: dict[str, Kind[Any]] = {kind.name: kind for kind in vars().values() if isinstance(kind, Kind)}
