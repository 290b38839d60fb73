"""How the parts of a lab are joined. Nothing here runs a lab."""

import subprocess
from graphlib import TopologicalSorter

import pytest

from devenv.engine import runner
from devenv.engine.ledger import Ledger
from devenv.phases.converge import Convergence
from devenv.phases.target import Target
from devenv.phases.teardown import Teardown

NOWHERE = "127.0.0.1:9"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME":
        monkeypatch.setenv(name, str(tmp_path / name))


def steps_of(**settings):
    return Convergence.open(Target("wiring", flags=settings), online=True).steps()


def ancestors(steps, name):
    needs = {step.name: step.needs for step in steps}
    found = set(needs[name])
    for step in reversed(list(TopologicalSorter(needs).static_order())):
        if step in found:
            found.update(needs.get(step, ()))
    return found & needs.keys()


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
def test_nodes_are_unenrolled_only_once_bmo_is_at_hand(settings, brings_bmo):
    steps = steps_of(DEVENV_CONTROLLERS="bmo", **settings)
    assert {brings_bmo, "bmo-manifest"} <= ancestors(steps, "withdrawal")


def test_a_clone_of_ipxe_does_not_make_a_lab_expect_controllers(tmp_path):
    repository = tmp_path / "firmware"
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", repository], check=True)
    commit = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost", "commit", "-q", "--allow-empty", "-m", "m"]
    subprocess.run(commit, cwd=repository, check=True)
    settings = {
        "BUILD_IPXE": "true",
        "DEVENV_IPXE_REPO": f"file://{repository}",
        "IPXE_RELEASE_BRANCH": "main",
        "CONTAINER_REGISTRY": NOWHERE,
        "DEVENV_CAPI_REGISTRY": NOWHERE,
        "DEVENV_RELEASES_URL": f"http://{NOWHERE}",
    }
    target = Target("wiring", flags=settings)
    Ledger(target.state_folder).record(settings=Convergence.open(target).resolved.saved)

    runner.run([step for step in steps_of(**settings) if step.name == "ipxe-source"], lambda event: None)
    assert Ledger.read(target.state_folder).fact("versions")
    assert "bmo" not in {step.name for step in steps_of(**settings)}

    Teardown(target.state_folder, purge=False).run(lambda event: None)
    assert "bmo" not in {step.name for step in steps_of(**settings)}
