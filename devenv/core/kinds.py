"""The kinds of resource that a ledger lists, with their details. The names are stored, and so cannot change."""

from typing import TYPE_CHECKING, Any, TypedDict

from devenv.engine.ledger import Kind

if TYPE_CHECKING:
    from devenv.backends.containers.engine import EngineAddress  # noqa: F401  # ruff overlooks the quoted uses.


class PathDetails(TypedDict, total=False):
    stamp: str  # If the file's stamp differs from this one, the user has replaced the file, and it stays.
    sparing: str  # A folder inside the path, which stays if it holds the user's files.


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
SANDBOX = Kind[dict[str, bool]]("sandbox")  # `rootless`, if it is.

HOST_LOCK = Kind[object]("tenancy")
LINKS = Kind[object]("links")
INTERFACE = Kind[AttachedInterface]("interface")
VETH = Kind[dict[str, str]]("link")  # The `label` in its alias.
FIREWALL = Kind[dict[str, Any]]("firewall")  # Its `rules`.
LIBVIRT = Kind[dict[str, str]]("libvirt")  # The daemon's `uri`, and the `cache` that has the bindings.
CONTAINERS = Kind["EngineAddress"]("containers")
SUITE_CONTAINERS = Kind["EngineAddress"]("containers that mount")  # Its name is a folder of the lab.
KIND_NETWORK = Kind["EngineAddress"]("network")
KIND_CLUSTER = Kind["EngineAddress"]("cluster")
MINIKUBE = Kind[MinikubeDetails]("minikube cluster")
APPLIED_OBJECTS = Kind[dict[str, str]]("objects in context")  # The kubeconfig `file`, `listing` and `identity`.
CONTEXT = Kind[ContextDetails]("context")
PROVIDER_ENTRY = Kind[dict[str, bool]]("provider in")  # `made_file`, if the lab made the file.

BY_NAME: dict[str, Kind[Any]] = {kind.name: kind for kind in vars().values() if isinstance(kind, Kind)}
