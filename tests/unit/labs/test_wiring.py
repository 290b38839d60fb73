"""How the parts of a lab are joined. Nothing here runs a lab, or looks at the machine."""

import itertools
import subprocess
from graphlib import TopologicalSorter

import pytest

from devenv.cli import subjects
from devenv.core import Steps, facts
from devenv.engine import Ledger, graph, runner
from devenv.errors import UsageError
from devenv.labs import factory
from devenv.labs.embedded.snapshots.restoring import Restoring
from devenv.model.snapshot import Snapshot
from devenv.workflows import load
from devenv.workflows.convergence import PHASES, all_steps
from devenv.workflows.down import down
from devenv.workflows.target import Target
from devenv.workload.pivot.move import Move
from tests.support.widgets import NOTHING_IN_REACH

CLUSTERS = [{"BOOTSTRAP_CLUSTER": cluster} for cluster in ("embedded", "kind", "minikube", "tilt", "existing")] + [
    {"BOOTSTRAP_CLUSTER": "minikube", "MINIKUBE_DRIVER": "docker", "MINIKUBE_BASE_IMAGE": "base:1"}
]
NODES = [
    {"NODES_PLATFORM": "libvirt"},
    {"NODES_PLATFORM": "fake"},
    {"NODES_PLATFORM": "fake", "FAKE_IPA_IMAGE": "fake-ipa:1"},
    {"NODES_PLATFORM": "baremetal", "NODES_FILE": "servers.json", "PRO_IF": "eth1"},
]
CONTROLLERS = [{"DEVENV_CONTROLLERS": choice} for choice in ("none", "bmo", "all")]
EXTRAS = [
    {},
    {"USE_IRSO": "true"},
    {"BUILD_IPXE": "true", "IRONIC_USE_MARIADB": "true"},
    {"BUILD_IPXE": "true", "IPXE_ENABLE_TLS": "true"},
    {"BMO_RUN_LOCAL": "true", "CAPM3_RUN_LOCAL": "true"},
    {"BUILD_BMO_LOCALLY": "true", "BUILD_CAPI_LOCALLY": "true", "OTHER_LOCAL_IMAGE": "other"},
]
SERVERS = """{"nodes": [{"name": "one", "driver": "ipmi", "ports": [{"address": "00:11:22:33:44:55"}],
    "driver_info": {"address": "ipmi://192.0.2.1", "username": "admin", "password": "secret"}}]}"""


@pytest.fixture
def target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "servers.json").write_text(SERVERS)
    return lambda **settings: Target("wiring", flags=NOTHING_IN_REACH | settings, environ={"HOME": str(tmp_path)})


def steps_of(target):
    return all_steps(load.wanted(target, online=True)[0])


def ancestors(steps, name):
    before = graph.predecessors(steps)
    found = set(before[name])
    for step in reversed(list(TopologicalSorter(before).static_order())):
        if step in found:
            found.update(before[step])
    return found


def test_every_shape_of_lab_has_a_whole_graph(target, tmp_path):
    """A name in `after` that no lab has would order nothing, and so is a mistake too."""
    built, names, optional = [], set(), set()
    leftover = tmp_path / ".local/share/devenv/wiring/services/controllers/ipam"
    for choices in itertools.product(CLUSTERS, NODES, CONTROLLERS, EXTRAS):
        settings = {name: value for choice in choices for name, value in choice.items()}
        try:
            assembly, _ = load.wanted(target(**settings))
        except UsageError:
            continue
        steps = all_steps(assembly)
        before, phases = graph.predecessors(steps), {step.name: PHASES.index(step.phase) for step in steps}
        TopologicalSorter(before).prepare()
        assert [(a, b) for a in before for b in before[a] if phases[b] > phases[a]] == [], settings
        assert {Steps.BMCS, Steps.IRONIC} <= ancestors(steps, Steps.HOSTS), settings
        shown = set(subjects.subjects({step.name: step.phase for step in steps}).values()) - {""}
        assert shown <= {subjects.DOWNLOADS, *subjects.STEPS_OF}, settings
        built.append(choices)
        names |= phases.keys()
        optional |= {name for step in steps for name in step.after}
        leftover.mkdir(parents=True, exist_ok=True)  # So that later labs have a controller to remove.

    for place, axis in enumerate([CLUSTERS, NODES, CONTROLLERS, EXTRAS]):
        assert [choice for choice in axis if not any(choices[place] == choice for choices in built)] == []
    assert optional | set(Steps) <= names | {Steps.TARGET}


@pytest.mark.parametrize("extra", EXTRAS[:3], ids=["plain", "irso", "mariadb"])
@pytest.mark.parametrize("cluster", ["embedded", "kind", "minikube"])
@pytest.mark.parametrize("place", [{"target": "second"}, {"target": "workload", "cluster": "test1"}])
def test_a_pivot_has_whole_graphs_and_no_ironic_while_objects_move(target, cluster, place, extra):
    extra = {} if cluster == "embedded" else extra
    home, _ = load.wanted(target(BOOTSTRAP_CLUSTER=cluster, DEVENV_CONTROLLERS="all", **extra))
    away = factory.assemble(home.settings, home.ledger, pivot=place)
    for name in "bmo", "capm3", *([] if cluster == "embedded" else [Steps.IRONIC]):
        assert Steps.TARGET in ancestors(all_steps(away), name)
    for move in Move(home, away), Move(away, home):
        steps = all_steps(move.destination)
        assert Steps.IRONIC not in graph.predecessors(move.installing(steps)) | graph.predecessors(
            move.stopping_over(steps)
        )
        assert {Steps.IRONIC, Steps.BMO, "adoption"} <= ancestors(move.settling(steps), "host-manifests")


@pytest.mark.parametrize(
    ("settings", "brings_bmo"),
    [
        ({"BOOTSTRAP_CLUSTER": "embedded"}, "bmo-program"),
        ({"BOOTSTRAP_CLUSTER": "kind"}, "bare-metal-operator-image"),
        ({"BOOTSTRAP_CLUSTER": "kind", "BUILD_BMO_LOCALLY": "true"}, "bare-metal-operator-image"),
        ({"BOOTSTRAP_CLUSTER": "kind", "BMO_RUN_LOCAL": "true"}, "bmo-build"),
        ({"BOOTSTRAP_CLUSTER": "minikube"}, "bare-metal-operator-image"),
    ],
)
def test_nodes_are_unenrolled_only_once_bmo_is_at_hand(target, settings, brings_bmo):
    steps = steps_of(target(DEVENV_CONTROLLERS="bmo", **settings))
    assert {brings_bmo, "bmo-manifest"} <= ancestors(steps, Steps.UNENROLL)


def test_a_clone_of_ipxe_does_not_make_a_lab_expect_controllers(target, tmp_path):
    repository = tmp_path / "firmware"
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", repository], check=True)
    commit = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost", "commit", "-q", "--allow-empty", "-m", "m"]
    subprocess.run(commit, cwd=repository, check=True)
    lab = target(BUILD_IPXE="true", DEVENV_IPXE_REPO=f"file://{repository}", IPXE_RELEASE_BRANCH="main")
    assembly, resolved = load.wanted(lab)
    assembly.ledger.set(facts.SETTINGS, resolved.saved)

    runner.run(graph.part_of(steps_of(lab), lambda step: step.name == "ipxe-source"), lambda event: None)
    assert Ledger.read(lab.state_folder).get(facts.VERSIONS)
    assert Steps.BMO not in {step.name for step in steps_of(lab)}

    down(lab)
    assert Steps.BMO not in {step.name for step in steps_of(lab)}


@pytest.mark.parametrize(
    ("versions", "had_controllers"),
    [
        ({"https://github.com/ipxe/ipxe.git v1.21.1": "988d2c1"}, False),
        ({"https://github.com/ipxe/ipxe.git v1.21.1": "988d2c1", "baremetal-operator:v0.13.2": "sha256:0"}, True),
        ({}, True),
    ],
)
def test_a_ledger_from_before_the_fact_still_tells_whether_the_lab_had_controllers(target, versions, had_controllers):
    Ledger(target().state_folder).set(facts.VERSIONS, versions)
    assert (Steps.BMO in {step.name for step in steps_of(target())}) == had_controllers


def test_an_unknown_kind_of_cluster_is_an_error(target, settings, tmp_path):
    with pytest.raises(UsageError, match="no kind of cluster named k3s"):
        factory.assemble(settings().model_copy(update={"bootstrap_cluster": "k3s"}), Ledger(tmp_path))

    Ledger(target().state_folder).set(facts.SETTINGS, {"BOOTSTRAP_CLUSTER": "k3s", "DEVENV_PREFER_HOST_LAB": "true"})
    with pytest.raises(UsageError, match="no kind of cluster named k3s"):
        load.existing(target())


@pytest.mark.parametrize("platform", ["fake", "libvirt"])
def test_no_service_with_a_state_starts_before_a_restore_has_replaced_it(target, platform):
    assembly, _ = load.wanted(target(NODES_PLATFORM=platform, DEVENV_CONTROLLERS="all"), online=True)
    restoring = Restoring(assembly, "one", Snapshot(seed="", label=""))
    steps = restoring.among(all_steps(assembly, with_fkas=True))
    for name in Steps.KUBERNETES, Steps.IRONIC, Steps.BMO:
        assert "restore" in ancestors(steps, name)
    assert restoring.last_step in ancestors(steps, Steps.BMCS)
    assert "fkas" in ancestors(steps, "kcp")
