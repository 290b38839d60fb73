"""ironic-image's variables and OS_ overrides, on their way to the Ironic of a host lab. No lab runs here."""

import pytest
import yaml

from devenv import config
from devenv.engine import Ledger
from devenv.labs import factory
from devenv.labs.host.ironic.base import HostIronic

CHOSEN = {
    "IRONIC_AUTOMATED_CLEAN": "No",
    "IRONIC_IPA_COLLECTORS": "default,pci-devices",
    "OS_CONDUCTOR__DEPLOY_CALLBACK_TIMEOUT": "60",
    "OS_DEFAULT__DEBUG": "false",
    "OS_DEPLOY__FAST_TRACK": "false",
    "OS_DATABASE__CONNECTION": "mysql+pymysql://u:secret@db/ironic",
    "SEND_SENSOR_DATA": "true",
}


@pytest.fixture
def ironic(tmp_path):
    """Of a lab that was stored, and opened again without its settings."""

    def open_lab(**more):
        environ = {"HOME": str(tmp_path), "DEVENV_CONTROLLERS": "none", "WORKING_DIR": str(tmp_path / "lab")}
        saved = config.load(config.Request("test", environ=environ | CHOSEN | more, cwd=tmp_path)).saved
        parts = factory.assemble(config.restore(saved, {}), Ledger(tmp_path / "state")).parts
        return next(part for part in parts if isinstance(part, HostIronic))

    return open_lab


def test_the_containers_get_them(ironic):
    (file,) = ironic(BOOTSTRAP_CLUSTER="kind").files()
    variables = dict(line.split("=", 1) for line in file.text.splitlines())
    assert (CHOSEN | {"IRONIC_AUTOMATED_CLEAN": "false"}).items() <= variables.items()
    assert file.mode == 0o600


def test_the_pod_gets_them(ironic):
    container = ironic(BOOTSTRAP_CLUSTER="minikube").service("ironic")
    variables = {entry["name"]: entry["value"] for entry in container["env"]}
    assert (CHOSEN | {"IRONIC_AUTOMATED_CLEAN": "false"}).items() <= variables.items()


def test_the_operator_gets_them_as_options(ironic):
    (file,) = ironic(BOOTSTRAP_CLUSTER="kind", USE_IRSO="true").files()
    spec = yaml.safe_load(file.text)["spec"]
    options = [(entry["group"], entry["name"], entry["value"]) for entry in spec["extraConfig"]]
    assert {
        ("conductor", "automated_clean", "false"),
        ("conductor", "deploy_callback_timeout", "60"),
        ("DEFAULT", "debug", "false"),
    } <= set(options)
    assert [value for _, name, value in options if name == "fast_track"] == ["false"]
    assert spec["inspection"]["collectors"] == ["default", "pci-devices"]
