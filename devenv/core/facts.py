"""Everything that a ledger remembers besides its resources. The names are stored, and so cannot change."""

from pathlib import Path
from typing import Literal, TypedDict

from devenv.engine import Ledger
from devenv.engine.ledger import Fact

Texts = dict[str, str]


class FkasClusters(TypedDict, total=False):
    """What one run of FKAS has been told. The clusters are named as `namespace/name`."""

    instance: str
    host: str
    ports: dict[str, int]
    used: list[str]  # Those that have been applied, and of which FKAS may hold certificates and Nodes.
    cluster: str  # Release 9fcde1f wrote these two for its only cluster, in place of the two above.
    port: int


class ClusterOptions(TypedDict, total=False):
    control_planes: int
    workers: int
    templates: list[str]
    image: str


class OwnCluster(TypedDict, total=False):
    number: int  # The lowest that no other cluster had. It chooses the cluster's addresses.
    options: ClusterOptions
    machines: int
    objects: list[list[str]]  # The API version, kind, name and namespace of each object that was applied for it.


class WorkloadApi(TypedDict, total=False):
    kubeconfig: str  # The file's name.
    host: str
    port: int


class Pivot(TypedDict, total=False):
    """Where the controllers are. It is empty while they are in the cluster that `up` made."""

    target: Literal["workload", "second"]
    cluster: str  # The rest describes a workload cluster. This is the stem of its files' names.
    workers: int  # At the time of the pivot.
    interface: str  # The name of its machines' provisioning NIC.


class Pivoting(TypedDict, total=False):
    source: Pivot
    destination: Pivot
    objects: list[list[str]]  # The API version, kind, name and namespace of each object that may move.


class Origin(TypedDict, total=False):
    seed: str
    label: str


# What `config.restore` needs to give the lab's settings again.
SETTINGS = Fact[Texts]("settings", {}, survives_down=True)
# The commits and digests that branches and tags named when the lab first used them.
VERSIONS = Fact[Texts]("versions", {}, survives_down=True)
# The train that `fetch --update` has found for the next `up`. SETTINGS has that of the last.
NEXT_TRAIN = Fact[Texts]("next train", {}, survives_down=True)
# Once true, `--controllers auto` no longer goes without the controllers.
HAD_CONTROLLERS = Fact("had controllers", False, survives_down=True)
WHY_NO_CONTROLLERS = Fact("why no controllers", "")
# The flags of earlier commands. The ledger has this fact for as long as the lab is up.
REMEMBERED = Fact[Texts]("remembered", {})
# The keys of the confirmations that the user has given.
AGREED = Fact[list[str]]("agreed", [])
FOLDER_IS_MADE = Fact("folder is made", False)
# The services that last ran, and the containers that the lab should have.
SERVICES = Fact[list[str]]("services", [])
CONTAINERS = Fact[list[str]]("containers", [])
# An embedded lab's ports on the host's loopback.
PORTS = Fact[dict[str, int]]("ports", {})
# Of each port that an embedded lab forwards only at times: the number that it last had.
FORWARDED_PORT = Fact("forwarded port", 0)
# Where a workload cluster's API is inside an embedded lab: that of the first, to which a pivot goes, and the others'.
WORKLOAD_API = Fact[WorkloadApi]("workload api", {})
OTHER_WORKLOAD_APIS = Fact[list[WorkloadApi]]("other workload apis", [])
PIVOT = Fact[Pivot]("pivot", {})
# From a pivot's first change to a host until after its last. PIVOT changes in between, once the objects have moved.
PIVOTING = Fact[Pivoting]("pivoting", {})
# The size and file system that each disk was made with.
DISKS = Fact[Texts]("disks", {})
# The nodes that the lab has registered.
ENROLLED = Fact[list[str]]("enrolled", [])
# The namespace in which `up` last put the BareMetalHosts.
HOSTS_NAMESPACE = Fact("hosts namespace", "")
# The exceptions to that, by the node's name.
OTHER_NAMESPACES = Fact[Texts]("other namespaces", {})
# A digest of what the kind or minikube cluster was made from. It is empty until the cluster is complete.
CLUSTER = Fact("cluster", "")
DATABASE_PASSWORD = Fact("database password", "")
IRONIC_POD_STARTED = Fact("ironic pod", False)
# The workload clusters, by `namespace/name`. Release 9fcde1f only marked its cluster's objects.
OWN_CLUSTERS = Fact[dict[str, OwnCluster]]("own clusters", {})
FKAS = Fact[FkasClusters]("fkas", {})
# The lab in which a restored state began, whose UUIDs, MAC addresses and label that state holds.
ORIGIN = Fact[Origin]("origin", {})
# The id of the snapshot that `up --from` was given.
STARTED_FROM = Fact("started from", "")
# The name of the snapshot that is taking the place of the lab's state.
RESTORING = Fact("restoring", "")
# Of each image: its id on the engine, and its digest in the lab's registry.
MIRRORED = Fact[list[str | None]]("mirrored", [None, None])
# Of each controller in a host lab: what it was last started from, and where its Deployment is.
CONTROLLER = Fact[Texts]("controller", {})

SURVIVE_DOWN = [fact for fact in vars().values() if isinstance(fact, Fact) and fact.survives_down]


def read_ledger(state_folder: Path) -> Ledger:
    ledger = Ledger.read(state_folder)
    # Before HAD_CONTROLLERS, a controller's start recorded VERSIONS, if only as an empty table. So did iPXE's clone.
    keys = ledger.get(VERSIONS)
    is_only_ipxe = bool(keys) and all("ipxe" in key.lower() for key in keys)
    ledger.assume(HAD_CONTROLLERS, ledger.has(VERSIONS) and not is_only_ipxe)
    if is_up(ledger):
        ledger.assume(HOSTS_NAMESPACE, ledger.get(SETTINGS).get("NAMESPACE", "metal3"))
    return ledger


def is_up(ledger: Ledger) -> bool:
    """From the first change that `up` makes until `down` has finished."""
    return ledger.has(REMEMBERED)
