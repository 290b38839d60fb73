"""docs/tutorial.md, word for word, with the real controllers."""

import re
import subprocess

import pytest

from tests.support import metal3_controllers
from tests.support.labs import CHECKOUT, DEVENV, Lab, states
from tests.support.workload import machines, nodes_ready, real_settings

pytestmark = pytest.mark.skipif(not metal3_controllers.FOLDER, reason=metal3_controllers.WHY_NOT)


def follow(lab):
    """Runs one block of commands for each `next`, in a shell that keeps its exports. Yields the block's output."""
    (lab.folder / "docs").symlink_to(CHECKOUT / "docs")
    (lab.folder / "bin").mkdir()
    (lab.folder / "bin/devenv").symlink_to(DEVENV)
    (lab.folder / "exports").touch()
    environment = lab.environment | {"PATH": f"{lab.folder}/bin:{lab.environment['PATH']}"}
    for block in re.findall(r"```sh\n(.*?)```", (CHECKOUT / "docs/tutorial.md").read_text(), re.DOTALL):
        argv = ["bash", "-ec", f". ./exports\n{block}\nexport -p >exports"]
        done = subprocess.run(argv, cwd=lab.folder, env=environment, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, f"{block}\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}"
        assert "warning" not in done.stderr.replace("warning: injected faults", ""), done.stderr
        yield done.stdout


def test_the_tutorial_does_what_it_says(tmp_path):
    with Lab(tmp_path, **real_settings()) as lab:
        blocks = follow(lab)
        next(blocks)
        places = {host["metadata"]["name"]: host["metadata"]["namespace"] for host in lab.objects("bmh", "-A")["items"]}
        assert places == {f"node-{n}": "metal3" if n < 3 else "team-b" for n in range(5)}

        next(blocks)
        red, blue = machines(lab, "red"), machines(lab, "blue")
        assert [*red.values(), *blue.values()] == [("Running", "v1.34.3")] * 4
        assert lab.objects("cluster", "blue", "-n", "team-b")["spec"]["topology"]["classRef"]["name"] == "by-role"

        next(blocks)
        upgraded = machines(lab, "red")
        assert list(upgraded.values()) == [("Running", "v1.35.0")] * 2
        assert upgraded.keys().isdisjoint(red)

        log = next(blocks)
        assert re.findall(r"node-4: Node \S+ has Ready=(\w+)", log)[:2] == ["False", "Unknown"]
        assert nodes_ready(lab, "team-b.blue") == dict.fromkeys(blue, "True")
        assert (machines(lab, "blue"), lab.run("fault", "list").stdout.count("node-4")) == (blue, 0)

        story = next(blocks).splitlines()
        tellers = [line.split()[1] for line in story if "injected fault: deploy-fails" in line]
        assert list(dict.fromkeys(tellers))[:3] == ["agent", "ironic", "bmo"]
        (failed,) = machines(lab, "blue").keys() - blue.keys()
        assert f"Machine team-b/{failed}" in story[-1]
        assert "provisioning error" in story[-1]

        assert "OK - the cluster team-b.blue answers" in next(blocks)
        assert list(machines(lab, "blue").values()) == [("Running", "v1.34.3")] * 3

        next(blocks)
        assert list(states(lab.json("status")).values()) == ["available"] * 3 + ["provisioned"] * 3
        assert set(nodes_ready(lab, "team-b.blue").values()) == {"True"}

        assert len(list(blocks)) == 1
        lab.assert_no_sandbox()
