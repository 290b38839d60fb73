"""The JSON documents that the commands print and `devenv.Lab` returns. docs/commands.md explains their fields."""

from typing import Any, NotRequired, TypedDict

SCHEMA = 1
BOOTSTRAP = "bootstrap"  # The cluster that `up` makes.


class NodeStatus(TypedDict):
    name: str
    bmc: str
    mac: str
    power: str
    state: str
    namespace: str | None  # Of its host.
    consumer: str | None
    error: str | None


class MachineStatus(TypedDict):
    name: str
    role: str  # control-plane or worker.
    phase: str
    ready: bool  # Whether its Node is.
    version: str
    node: str | None  # The lab's node on which it runs.


class ClusterStatus(TypedDict):
    name: str
    namespace: str
    phase: str
    version: str  # Those of its machines.
    machines: list[MachineStatus]


class ServiceEntry(TypedDict):
    name: str
    running: bool
    pid: int | None


class ControllerStatus(TypedDict):
    name: str
    running: bool
    source: str
    version: str
    metrics: str | None  # URLs that work from the user's shell, if the controller has any.
    pprof: str | None
    commit: NotRequired[str]
    dirty: NotRequired[bool]
    binary_sha256: NotRequired[str]
    changed: NotRequired[bool]


class StepTiming(TypedDict):
    name: str
    changed: bool
    start: float
    seconds: float
    waited: float
    critical: bool


class ManagementStatus(TypedDict):
    """Where the controllers are."""

    place: str  # bootstrap, workload or second.
    kubeconfig: str
    moving_to: NotRequired[str]  # While a pivot is unfinished.


class Status(TypedDict):
    schema: int
    lab: str
    cluster: str
    ready: bool
    problems: list[str]  # Why the lab is not ready.
    warnings: list[str]
    endpoints: dict[str, str]
    services: list[ServiceEntry]
    controllers: list[ControllerStatus]
    nodes: list[NodeStatus]
    clusters: list[ClusterStatus]
    management: NotRequired[ManagementStatus]  # Only while the lab is up.
    steps: NotRequired[list[StepTiming]]  # Only from `up` and its phases.


class LabSummary(TypedDict):
    lab: str
    cluster: str
    nodes: int
    state: str
    working_dir: str
    not_answering: list[str]


class Labs(TypedDict):
    schema: int
    labs: list[LabSummary]


class PlannedChange(TypedDict):
    step: str
    action: str
    resource: str


class Plan(TypedDict):
    schema: int
    changes: list[PlannedChange]


class Diagnosis(TypedDict):
    schema: int
    ok: bool
    findings: NotRequired[list[dict[str, Any]]]  # About the host.
    links: NotRequired[list[dict[str, Any]]]  # About one node.


class ReachedState(TypedDict):
    name: str
    state: str


class Reached(TypedDict):
    schema: int
    nodes: list[ReachedState]


class TraceEntry(TypedDict):
    time: str  # RFC 3339.
    source: str
    level: str
    text: str


class Trace(TypedDict):
    schema: int
    node: str
    entries: list[TraceEntry]


class FaultEntry(TypedDict):
    node: str
    kind: str
    seconds_left: float | None
    times_left: int | None


class Faults(TypedDict):
    schema: int
    faults: list[FaultEntry]


class SnapshotEntry(TypedDict):
    name: str
    readable: bool
    saved_at: str
    nodes: int
    bytes: int
    own_bytes: int  # What no other snapshot shares.


class Snapshots(TypedDict):
    schema: int
    snapshots: list[SnapshotEntry]


class CacheEntry(TypedDict):
    name: str
    bytes: int
    used_by: list[str]


class CacheContents(TypedDict):
    schema: int
    folder: str
    entries: list[CacheEntry]


class Pruning(TypedDict):
    schema: int
    folder: str
    dry_run: bool
    removed: list[CacheEntry]
    kept: list[CacheEntry]


class SpecResult(TypedDict):
    name: str
    result: str  # passed, failed or left out
    seconds: float
    reason: str  # Why it failed or was left out.


class SuiteResult(TypedDict):
    schema: int
    suite: str
    lab: str
    ok: bool
    status: int  # That of the suite's own target.
    seconds: float
    folder: str
    specs: list[SpecResult]
