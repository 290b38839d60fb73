"""Real labs of fake nodes, driven from this process."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from devenv import Lab
from devenv.errors import DevenvError, UsageError
from tests.support.labs import CACHE, SAFE_SETTINGS, bundled, changed_steps, eventually, inherited_environment, states


@pytest.fixture
def environ(tmp_path):
    return inherited_environment() | SAFE_SETTINGS | {"HOME": str(tmp_path), "DEVENV_CACHE_DIR": str(CACHE)}


@pytest.fixture
def new_lab(environ):
    labs = []

    def make(name, **settings):
        labs.append(Lab(name, environ=environ, NODES_PLATFORM="fake", **settings))
        return labs[-1]

    yield make
    for lab in labs:
        lab.down(purge=True)


def helper_sessions():
    return [child for child in psutil.Process().children() if "session" in child.cmdline()]


def test_two_labs_work_at_once_in_one_process(new_lab, environ, tmp_path, caplog):
    caplog.set_level(logging.INFO, "devenv")
    before = dict(os.environ)
    one, two = new_lab("api-one", NUM_NODES=1), new_lab("api-two", NUM_NODES=2, NAMESPACE="other")
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(Lab.up, [one, two]))
    assert [(report["lab"], report["ready"], len(report["nodes"])) for report in reports] == [
        ("api-one", True, 1),
        ("api-two", True, 2),
    ]
    assert {"devenv.api-one", "devenv.api-two"} <= {record.name for record in caplog.records}
    assert [lab["state"] for lab in Lab.list(environ)["labs"]] == ["running", "running"]
    assert changed_steps(two.up()) == set()
    assert one.plan()["changes"] == []

    hosts = "kubectl", "get", "bmh", "--all-namespaces", "-o=jsonpath={.items[*].metadata.namespace}"
    assert (one.exec(*hosts).stdout, two.exec(*hosts).stdout) == ("metal3", "other other")
    assert one.exec("cat", input="é").stdout == "é"
    assert one.exec("sh", "-c", "exit 7", check=False).returncode == 7
    with pytest.raises(DevenvError, match=r"status 7:\s+the reason"):
        one.exec("sh", "-c", "echo the reason >&2; exit 7")
    with pytest.raises(DevenvError, match="did not end in 1 s"):
        one.exec("sleep", "600", timeout=1)

    two.provision_host("node-1")
    assert states(two.status()) == {"node-0": "available", "node-1": "active"}
    two.deprovision_host("node-1")
    assert one.add_fault("0", "bmc-down")["node"] == "node-0"
    assert (len(one.faults()["faults"]), two.faults()["faults"]) == (1, [])
    assert not one.doctor("node-0")["ok"]
    assert len(one.clear_faults()) == 1
    assert "Ironic has a conductor" in one.verify()
    assert "ironic" in one.log_names()
    assert len(one.logs("ironic", lines=2).splitlines()) == 2
    with pytest.raises(UsageError, match="has no console"):
        one.console("node-0")
    one.bundle(tmp_path / "bundle.tar.gz")
    assert "status.json" in bundled(tmp_path / "bundle.tar.gz")

    one.down()
    assert (one.status()["ready"], two.status()["ready"]) == (False, True)
    assert dict(os.environ) == before
    eventually(lambda: not helper_sessions())


def test_a_with_block_removes_its_lab_also_when_up_fails(new_lab, environ, tmp_path):
    with new_lab("api-with", NUM_NODES=0) as lab:
        assert lab.status()["ready"]
    assert not lab.status()["services"]

    # Ironic's parser accepts this. Ironic then finds that it cannot set up its logging.
    (tmp_path / "broken.conf").write_text("[DEFAULT]\nlog_config_append = /no/such/file\n")
    with pytest.raises(DevenvError) as failure, new_lab("api-with", DEVENV_IRONIC_CONFIG=tmp_path / "broken.conf"):
        pytest.fail("the lab came up")
    assert failure.value.step == "ironic"
    assert [lab["state"] for lab in Lab.list(environ)["labs"]] == ["down"]
