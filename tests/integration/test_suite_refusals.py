"""What `devenv e2e` refuses before it changes anything, and the lists of BMCs."""

from pathlib import Path

import pytest
import yaml

from devenv.core import facts, kinds
from tests.support.labs import Lab


@pytest.fixture
def lab(tmp_path):
    for path, text in {
        "bmo/test/e2e/config/ironic.yaml": "",
        "capm3/scripts/ci-e2e.sh": "cd $M3_DEV_ENV_PATH",
        "newer/scripts/ci-e2e.sh": "vbmctl create",
        "capm3/metadata.yaml": "",
        "newer/metadata.yaml": "",
        "mine/notes.txt": "keep me",
    }.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    return Lab(tmp_path, BMOPATH=tmp_path / "bmo", CAPM3PATH=tmp_path / "capm3")


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"BMOPATH": "mine"}, ["bmo"], "Set BMOPATH to a checkout"),
        ({}, ["bmo", "--nodes", "0"], "at least one VM or fake node"),
        ({}, ["bmo", "--output", "mine"], "something other than a suite's results"),
        ({}, ["bmo", "--", "--procs=2"], "--nodes sets how many"),
        ({"CAPM3PATH": "mine"}, ["capm3"], "Set CAPM3PATH to a checkout"),
        ({"CAPM3PATH": "newer"}, ["capm3"], "builds a lab of its own"),
        ({}, ["capm3", "--", "--label-filter=a || b"], "by one label"),
        ({}, ["capm3", "--output", "mine/notes.txt"], "something other than a suite's results"),
    ],
)
def test_a_mistake_changes_nothing(lab, settings, arguments, message):
    lab.set(**settings)
    assert message in lab.run("e2e", *arguments, status=2).stderr
    assert not (lab.folder / ".local").exists()
    assert (lab.folder / "mine/notes.txt").read_text() == "keep me"


@pytest.mark.parametrize("suite", ["bmo", "capm3"])
def test_the_users_own_lab_is_not_wiped(lab, suite):
    lab.ledger.parent.mkdir(parents=True)
    ledger = facts.read_ledger(lab.ledger.parent)
    ledger.set(facts.SETTINGS, {"BOOTSTRAP_CLUSTER": "embedded"})
    ledger.set(facts.REMEMBERED, {})
    ledger.claim(kinds.PATH, lab.folder / "mine")
    assert "will not wipe it" in lab.run("e2e", suite, "--lab", lab.name, status=2).stderr
    assert (lab.folder / "mine").exists()


@pytest.mark.parametrize("platform", ["libvirt", "fake"])
def test_each_suite_gets_the_address_of_the_nic_that_it_means(lab, platform):
    lab.set(NODES_PLATFORM=platform, BMC_PASSWORD="no: #1")
    lab.run("render", "rendered")

    def listed(variable):
        path = lab.json("env")[variable].replace(str(lab.working_dir), str(lab.folder / "rendered"))
        return [(one["name"], one["ipAddress"], one["password"]) for one in yaml.safe_load(Path(path).read_text())]

    assert listed("E2E_BMCS_CONF_FILE") == [("node_0", "172.22.0.254", "no: #1"), ("node_1", "172.22.0.253", "no: #1")]
    assert listed("E2E_BMCS_CONFIG")[1] == ("node-1", "192.168.111.21", "no: #1")
