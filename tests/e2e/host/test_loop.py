"""Flags, `wait`, `trace` and `logs` where the controllers are pods and Ironic is a container. The nodes are fake."""

from datetime import datetime

import pytest

from tests.support import published_train
from tests.support.host_labs import HostLab
from tests.support.labs import changed_steps, needs_shared
from tests.support.rig import programs

pytestmark = [pytest.mark.matrix, needs_shared, published_train.NEEDS_CONTROLLERS]


def test_pods_get_their_flags_and_a_failure_is_traced_through_their_logs(lab_machine):
    machine = lab_machine("docker")
    published_train.publish(machine)
    programs.program("kustomize")
    settings = {"NODES_PLATFORM": "fake", "NUM_NODES": 1, "CAPM3_ARGS": "--v=4", "BMO_ARGS": "--kube-api-qps=33"}
    with HostLab(machine, DEVENV_CONTROLLERS="all", **published_train.SETTINGS | settings) as lab:

        def last_arguments():
            deployments = lab.objects("deployments", "--all-namespaces")["items"]
            return {one["spec"]["template"]["spec"]["containers"][0].get("args", [""])[-1] for one in deployments}

        assert {one["metrics"] for one in lab.up()["controllers"]} == {None}
        assert {"--v=4", "--kube-api-qps=33"} <= last_arguments()
        assert changed_steps(lab.up()) == set()
        lab.set(CAPM3_ARGS="--v=3")
        lab.up()
        assert "--v=3" in last_arguments()
        assert "runs from an image" in lab.run("reload", "ironic", status=2).stderr

        lab.run("wait", "node-0", "--for", "available")
        lab.run("fault", "add", "node-0", "deploy-fails")
        lab.run("provision", "host", "node-0", status=1)
        assert "deploy-fails" in lab.run("wait", "node-0", "--for", "provisioned", status=1).stderr
        entries = lab.json("trace", "node-0")["entries"]
        blamed = [*dict.fromkeys(one["source"] for one in entries if "deploy-fails" in one["text"])]
        assert blamed == ["agent", "ironic", "bmo", "event", "host"]
        first, last = (datetime.fromisoformat(entries[index]["time"]) for index in (0, -1))
        assert (last - first).total_seconds() < 1500
        merged = lab.run("logs", "bmo", "ironic", "--since", "10m").stdout.splitlines()
        assert {line.split()[0] for line in merged} == {"bmo", "ironic"}
        assert any(line.startswith('bmo    | {"level"') for line in merged)
