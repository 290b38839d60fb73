"""The edit loop of Ironic itself."""

import signal

import httpx
import pytest

from tests.support import ironic_checkout, widgets
from tests.support.ironic_checkout import ROOT, describe_as
from tests.support.labs import Lab, changed_steps, eventually

pytestmark = pytest.mark.matrix


def test_an_edit_is_live_after_reload_and_a_broken_one_leaves_ironic_running(tmp_path):
    checkout = ironic_checkout.checkout(tmp_path)
    with Lab(tmp_path, NODES_PLATFORM="fake", NUM_NODES=1, IRONIC_SOURCE=checkout) as lab:
        url = lab.up()["endpoints"]["ironic"]

        def name():
            try:
                return httpx.get(url, verify=False, trust_env=False).json()["name"]
            except httpx.TransportError:
                return None

        assert changed_steps(lab.up()) == set()
        pids = lab.pids()
        describe_as(checkout, "edit one")
        assert any("devenv reload ironic" in warning for warning in lab.json("status")["warnings"])
        assert "in the cache" not in lab.run("reload", "ironic").stderr
        assert name() == "edit one"
        assert {service for service, pid in lab.pids().items() if pids[service] != pid} == {"ironic"}
        assert changed_steps(lab.up()) == set()
        lab.run("provision", "host", "node-0")

        describe_as(checkout, 'an open " quote')
        pids = lab.pids()
        assert f"{checkout / ROOT}:" in lab.run("reload", "ironic", status=1).stderr
        assert lab.pids() == pids
        lab.run("reset")
        assert name() == "edit one"

        with lab.start("reload", "ironic", "--watch") as watcher:
            try:
                assert any("Watching ironic" in line for line in watcher.stderr)
                describe_as(checkout, "edit two")
                eventually(lambda: name() == "edit two")
            finally:
                watcher.send_signal(signal.SIGINT)

        widgets.edit(checkout / "ironic/conf/api.py", "opts = [\n", "opts = [\n    cfg.IntOpt('novelty'),\n")
        lab.set(OS_API__NOVELTY="many")
        assert "novelty" in lab.run("up", status=2).stderr.lower()
        lab.set(OS_API__NOVELTY=3)
        assert "novelty" not in lab.run("up").stderr.lower()

        with (checkout / "requirements.txt").open("a") as requirements:
            requirements.write("six\n")
        lab.run("reload", "ironic")
        assert (name(), lab.json("status")["ready"]) == ("edit two", True)
        assert "__pycache__" not in widgets.git(checkout, "status", "--porcelain", "--ignored")
