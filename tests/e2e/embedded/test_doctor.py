"""Each link between a BMC and a BareMetalHost is broken in turn, and `doctor` must name it."""

import json
import re
from xml.etree import ElementTree

import pytest

from tests.support.labs import Lab, as_root, bundled, eventually

pytestmark = pytest.mark.matrix


def broken_link(lab, node="node-0"):
    last = json.loads(lab.run("doctor", node, "--json", status=None).stdout)["links"][-1]
    return "" if last["ok"] else f"{last['name']}: {last['evidence']}"


def is_named(lab, link):
    return eventually(lambda: (found := broken_link(lab)).startswith(link) and found, 300, pause=2)


def test_the_links_by_which_a_vm_boots(tmp_path):
    with Lab(tmp_path, NUM_NODES=1, BOOT_MODE="legacy", DHCP_IGNORE="tag:!known") as lab:
        with lab.start("up") as up:
            try:
                next(line for line in up.stderr if "node-0 inspect wait" in line)
                is_named(lab, "DHCP: no lease")
                as_root("nsenter", f"--net=/proc/{lab.pids()['ironic']}/ns/net", "ip", "link", "delete", "provisioning")
                errors = up.communicate(timeout=120)[1]
            finally:
                up.kill()
        assert up.returncode == 1
        assert "no node can boot" in errors
        assert "node-0: FAIL - DHCP" in errors
        assert "create link provisioning" in errors

        lab.inside("virsh", "destroy", "node_0")
        is_named(lab, "power: Ironic waits for the agent, but the node is off")

        lab.set(DHCP_IGNORE=None, SKIP_APPLY_BMH="true")
        lab.up()
        kernel = next((lab.working_dir / "ironic/html").glob("*/deploy_kernel"))
        kernel.rename(tmp_path / "kernel")
        lab.inside("virsh", "start", "node_0")
        assert "deploy_kernel" in is_named(lab, "iPXE")

        (tmp_path / "kernel").rename(kernel)
        lab.inside("virsh", "reset", "node_0")
        is_named(lab, "agent: it has not called Ironic")

        with lab.suspended("vbmc-0"):
            is_named(lab, "services: vbmc-0 is frozen")


def test_a_guest_that_ignores_the_power_button(tmp_path):
    with Lab(tmp_path, NUM_NODES=1, IRONIC_KERNEL_PARAMS="console=ttyS0 module_blacklist=button") as lab:
        lab.up()
        ironic = lab.ironic()
        ironic.set_node_provision_state("node-0", "manage", wait=True)
        ironic.put("/nodes/node-0/states/power", json={"target": "soft power off", "timeout": 5}, microversion="1.27")
        eventually(lambda: ironic.get_node("node-0").last_error, 120)
        ironic.set_node_provision_state("node-0", "provide")
        is_named(lab, "agent: Ironic refuses its token")

        advice = lab.run("doctor", "node-0", status=1).stdout
        lab.run(*re.search(r"`devenv (exec .*?)`", advice)[1].split())
        with lab.start("up") as up:
            is_named(lab, "agent: it has not called Ironic")
            up.communicate(timeout=900)
        assert up.returncode == 0


def test_a_failed_up_explains_itself_and_leaves_a_redacted_bundle(tmp_path):
    secrets = {"IRONIC_PASSWORD": 'ironic "s3cret"', "BMC_PASSWORD": "bmc-s3cret"}
    with Lab(tmp_path, NODES_PLATFORM="fake", SKIP_APPLY_BMH="true", **secrets) as lab:
        lab.up()
        lab.run("fault", "add", "node-1", "inspect-fails")
        lab.set(SKIP_APPLY_BMH=None)
        errors = lab.run("up", "--timeline", "timeline.svg", status=1).stderr
        assert "node-1: FAIL - Ironic: the node is `inspect failed`" in errors
        assert "hosts" in [text.text for text in ElementTree.parse(tmp_path / "timeline.svg").iterfind("{*}text")]

        parts = bundled(errors.split()[-1])
        assert "inspect failed" in parts["ironic-nodes.json"]
        assert "kind: BareMetalHost" in parts["kubernetes.yaml"]
        assert {"settings.json", "versions.json", "steps.json", "logs/ironic.log"} < set(parts)
        assert [name for name, text in parts.items() if "s3cret" in text] == []
        assert "s3cret" not in errors

        lab.run("fault", "clear")
        assert lab.up()["ready"]
        assert broken_link(lab, "node-1") == ""
        lab.kubectl("delete", "baremetalhost", "node-1")
        assert broken_link(lab, "node-1") == "BareMetalHost: there is no BareMetalHost node-1"
