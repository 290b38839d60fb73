"""The user's options reach a running Ironic, and a mistake in them does not."""

import codecs

import pytest

from tests.support.labs import Lab, changed_steps

pytestmark = pytest.mark.matrix


def test_options_take_effect_and_a_mistake_leaves_ironic_running(tmp_path):
    options = tmp_path / "mine.conf"
    options.write_bytes(codecs.BOM_UTF8 + b"[DEFAULT]\r\ndefault_resource_class = from-the-file\r\n")
    settings = {"NODES_PLATFORM": "fake", "NUM_NODES": 1, "DEVENV_IRONIC_CONFIG": options}

    def new_nodes_class():
        node = lab.ironic().create_node(driver="ipmi")
        lab.ironic().delete_node(node)
        return node.resource_class

    with Lab(tmp_path, "ironic-options", **settings, IRONIC_AUTOMATED_CLEAN="false", OS_DEFAULT__DEBUG="true") as lab:
        assert lab.up()["ready"]
        assert new_nodes_class() == "from-the-file"
        log = (lab.working_dir / "logs/ironic.log").read_text()
        assert "Automated cleaning is disabled" in log

        lab.set(OS_DEFAULT__DEFAULT_RESOURCE_CLASS="from-the-variable")
        assert changed_steps(lab.up()) == {"ironic"}
        assert new_nodes_class() == "from-the-variable"

        pids = lab.pids()
        options.write_text("[conductor]\ndeploy_callback_timeout = soon\n")
        assert "[conductor] deploy_callback_timeout" in lab.run("up", status=2).stderr
        assert lab.pids() == pids

        lab.environment["NAMESPACE"] = "team-b"
        assert "NAMESPACE has no effect" in lab.run("provision", "cluster", "--render").stderr
