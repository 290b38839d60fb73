"""The user's options, as Ironic's own parser reads them. No lab runs here."""

import codecs

import pytest

from devenv.errors import UsageError
from devenv.workflows import load
from devenv.workflows.target import Target
from tests.support.labs import CACHE, SAFE_SETTINGS

CLEAN = "[DEFAULT]\ndebug = true\n\n[conductor]\n# Gerät\ninspect_wait_timeout = 60\n"


@pytest.fixture
def ironic(tmp_path):
    def with_options(content, **variables):
        (path := tmp_path / "mine.conf").write_bytes(content)
        places = {"HOME": str(tmp_path), "DEVENV_CACHE_DIR": str(CACHE), "DEVENV_IRONIC_CONFIG": str(path)}
        environ = SAFE_SETTINGS | places | {"NODES_PLATFORM": "fake"} | variables
        part = load.wanted(Target("options", environ=environ))[0].provider.ironic
        part.environment.ensure()
        return part

    return with_options


def refusal(part):
    with pytest.raises(UsageError) as caught:
        part.validate()
    return caught.value.message.splitlines()[1:]


def test_a_file_as_windows_saves_it_is_sound(ironic, monkeypatch):
    monkeypatch.setenv("OS_DEFAULT__DEBUG", "not for this lab")
    part = ironic(codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode("cp1252"))
    part.validate()
    assert list(part.notices()) == []


@pytest.mark.parametrize(("content", "line"), [(b"[api]\npassword secret\n", 2), (CLEAN.encode("utf-16"), 1)])
def test_bad_syntax_is_refused_with_its_line(ironic, content, line):
    (mistake,) = refusal(ironic(content))
    assert f"DEVENV_IRONIC_CONFIG, line {line}:" in mistake
    assert "secret" not in mistake


def test_all_wrong_values_are_refused_together(ironic):
    content = b"""
[DEFAULT]
debug = true # for now
enabled_hardware_types = redfish,no-such-type
default_deploy_interface = anaconda
[api]
port = 7000
[database]
max_retries = many
[redfish]
kernel_append_params = caf\xe9
[deploy]
http_root = $no_such_option
"""
    mistakes = refusal(ironic(content, OS_CONDUCTOR__DEPLOY_CALLBACK_TIMEOUT="soon"))
    assert [mistake.split(": ")[0].strip().removesuffix(" (DEVENV_IRONIC_CONFIG)") for mistake in mistakes] == [
        *(f"[DEFAULT] {name}" for name in ("debug", "enabled_hardware_types", "default_deploy_interface")),
        "[api] port",
        "[database] max_retries",
        "[redfish] kernel_append_params",
        "[deploy] http_root",
        "OS_CONDUCTOR__DEPLOY_CALLBACK_TIMEOUT",
    ]


def test_an_option_that_would_do_nothing_gets_a_notice(ironic):
    content = (
        b"[default]\ndebug = true\n[Conductor]\nautomated_clean = true\nnode_history = true\nnode_histroy = true\n"
    )
    known = {"IRONIC_AUTOMATED_CLEAN": "false", "DISABLE_DEEP_IMAGE_INSPECTION": "true", "IRONIC_FORCE_DHCP": "true"}
    known |= {f"IRONIC_EXTERNAL_{what}_URL": "http://172.22.0.2" for what in ("CALLBACK", "HTTP")}
    known |= {f"DEPLOY_{what}_BY_ARCH": "x86_64:http://172.22.0.2/a" for what in ("KERNEL", "RAMDISK")}
    part = ironic(content, OS_CONDUCTOR__DEPLOY_CALLBACK_TIMEOT="60", **known)
    part.validate()
    assert [(notice.partition(" has no effect")[0], notice.rpartition(" ")[2]) for notice in part.notices()] == [
        ("[default] debug (DEVENV_IRONIC_CONFIG)", "debug?"),
        ("[Conductor] automated_clean (DEVENV_IRONIC_CONFIG)", "option"),
        ("[Conductor] node_histroy (DEVENV_IRONIC_CONFIG)", "node_history?"),
        ("OS_CONDUCTOR__DEPLOY_CALLBACK_TIMEOT", "OS_CONDUCTOR__DEPLOY_CALLBACK_TIMEOUT?"),
    ]
