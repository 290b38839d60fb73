"""The Python interface, as far as it works without a running lab."""

import inspect
import os
import subprocess
import sys

import pytest

from devenv import Lab
from devenv.cli.main import main
from devenv.errors import DevenvError, UsageError
from tests.support.labs import CHECKOUT

METHODS = {
    "e2e bmo": "e2e",
    "e2e capm3": "e2e",
    "fault add": "add_fault",
    "fault list": "faults",
    "fault clear": "clear_faults",
    "image build": "build_image",
    "ipxe build": "build_ipxe",
}


@pytest.fixture
def new_lab(tmp_path):
    fake = {"NODES_PLATFORM": "fake", "DEVENV_CONTROLLERS": "none"}
    return lambda name="test", **settings: Lab(name, environ={"HOME": str(tmp_path)}, **fake | settings)


def test_every_verb_is_a_method_with_types_and_documentation():
    verbs = [name for name, command in main.commands.items() if not hasattr(command, "commands")]
    verbs += [f"{name} {verb}" for name, group in main.commands.items() for verb in getattr(group, "commands", ())]
    methods = {name: method for name, method in inspect.getmembers(Lab, callable) if name[0] != "_"}
    assert {METHODS.get(verb, verb.replace(" ", "_")) for verb in verbs} - set(methods) == {"completion"}

    manual = (CHECKOUT / "docs/python-api.md").read_text()
    for name, method in methods.items():
        assert method.__doc__, name
        assert "return" in method.__annotations__, name
        assert f"{name}(" in manual


def test_settings_take_python_values_and_beat_the_config_file(new_lab, tmp_path):
    (tmp_path / "config.sh").write_text("NUM_NODES=7\nNAMESPACE=from-the-file\n")
    lab = new_lab(config=tmp_path / "config.sh", NUM_NODES=3, IRONIC_TLS_SETUP=False, WORKING_DIR=tmp_path / "a b")
    wanted = {"NUM_NODES": "3", "IRONIC_TLS_SETUP": "false", "WORKING_DIR": f"{tmp_path}/a b"}
    assert (wanted | {"NAMESPACE": "from-the-file"}).items() <= lab.env().items()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"NUM_NODE": 3}, "NUM_NODE is not a setting"),
        ({"OS_CLOUD": "mine"}, "OS_CLOUD is not a setting"),
        ({"NUM_NODES": None}, "not None"),
        ({"NUM_NODES": "many"}, r"NUM_NODES='many' \(from the arguments of Lab\)"),
        ({"name": "../up"}, "cannot name a lab"),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_changes(new_lab, tmp_path, settings, complaint):
    with pytest.raises(UsageError, match=complaint), new_lab(**settings):
        pytest.fail("the lab came up")
    assert list(tmp_path.glob(".local/*/devenv/*")) == []


def test_failures_are_devenvs_own_errors(new_lab, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(DevenvError, match="there is no lab named test"):
        new_lab().status()
    with pytest.raises(UsageError, match="no phase named lunch"):
        new_lab().plan(until="lunch")
    with pytest.raises(DevenvError, match="file"):
        new_lab().render(tmp_path / "file/out")


def test_a_labs_proxies_stay_out_of_the_process(new_lab, tmp_path):
    (tmp_path / "config.sh").write_text("export HTTPS_PROXY=http://127.0.0.1:9\n")
    before = dict(os.environ)
    assert new_lab(config=tmp_path / "config.sh").plan()["changes"]
    assert dict(os.environ) == before


def test_the_command_line_does_not_import_the_api():
    code = "import sys, devenv.cli.main; print([name for name in sys.modules if 'workflows' in name or 'api' in name])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
