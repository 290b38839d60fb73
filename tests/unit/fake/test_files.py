"""The configuration and state files."""

import json
import subprocess
import sys

import pytest

from devenv.errors import DevenvError, UsageError
from devenv.fake.config import SimulatorConfig
from devenv.fake.state import StateFile


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"min_boot_seconds": 5}, "min_boot_seconds is above"),
        ({"bmc_port": 0}, "bmc_port"),
        ({"pasword": "hunter2"}, "pasword"),
        ({"nodes": [{"name": "node-0"}]}, "nodes.0.uuid"),
    ],
)
def test_a_bad_configuration_is_named_without_its_password(tmp_path, change, problem):
    texts = ("address", "certificate", "key", "username", "state_file", "control_socket")
    config = {**dict.fromkeys(texts, "x"), "password": "hunter2", "ironic_url": "https://ironic", "nodes": []}
    path = tmp_path / "config.json"
    path.write_text(json.dumps(config | change))
    with pytest.raises(UsageError, match=problem) as refusal:
        SimulatorConfig.load(path)
    assert "hunter2" not in refusal.value.message


@pytest.mark.parametrize("content", ['{"format": 2}', '{"format": 1, "nod', ""])
def test_state_that_cannot_be_read_is_refused_and_kept(tmp_path, content):
    path = tmp_path / "state.json"
    path.write_text(content)
    with pytest.raises(DevenvError, match="cannot use the state"):
        StateFile(path)
    assert path.read_text() == content


def test_only_its_owner_can_read_the_state(tmp_path):
    StateFile(tmp_path / "state.json").save()
    assert [(path.name, path.stat().st_mode & 0o777) for path in tmp_path.iterdir()] == [("state.json", 0o600)]


def test_the_modules_for_the_rest_of_devenv_do_not_load_the_server():
    check = "import sys, devenv.fake.config, devenv.fake.control; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
