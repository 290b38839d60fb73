"""Sizes, durations, quotes and credentials, as people type them."""

import pytest

from devenv.config import restore


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        *(("TARGET_NODE_MEMORY", text, 4096) for text in ("4096", "4G", "4 GiB", "4gb", "4Gi", "4096M", "4194304K")),
        ("TARGET_NODE_MEMORY", "1.5G", 1536),
        *(("TARGET_NODE_DISK", text, 50) for text in ("50", "50G", "51200M")),
        ("TARGET_NODE_DISK", "0.5T", 512),
        ("NODE_DRAIN_TIMEOUT", "5m", 300),
        ("TEST_TIME_INTERVAL", "1h", 3600),
        ("BMO_ROLLOUT_WAIT", "10m", 10),
        ("IRONIC_ROLLOUT_WAIT", "120s", 2),
    ],
)
def test_units_work_everywhere(resolve, name, text, value):
    assert getattr(resolve(**{name: text}).settings, name.lower()) == value


def test_units_work_for_one_node(resolve):
    node = resolve("NODE_1_TARGET_NODE_MEMORY=2G NODE_1_VM_DATA_DISKS=1.5G:xfs").settings.hardware(1)
    assert (node.target_node_memory, node.data_disks[0].size_bytes) == (2048, 1536 << 20)


@pytest.mark.parametrize(
    "config",
    [
        "TARGET_NODE_DISK=1500M",
        "TARGET_NODE_MEMORY=4X",
        "TARGET_NODE_MEMORY=0.1G",
        "VM_DATA_DISKS=0G",
        "VM_DATA_DISKS=1K",
    ],
)
def test_a_size_is_neither_rounded_nor_guessed(refusal, config):
    assert "allowed: " in refusal(config)


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        *((f"{name}=café", "only ASCII") for name in ("BMC_PASSWORD", "BMC_USERNAME", "NODE_1_BMC_PASSWORD")),
        *((f"{name}=café", "only ASCII") for name in ("IRONIC_PASSWORD", "IRONIC_USERNAME")),
        ("NODES_PLATFORM=fake BMC_PASSWORD=café", "only ASCII"),
        (f"IRONIC_PASSWORD={'x' * 73}", "72 bytes"),
        (f"BMC_DRIVER=redfish BMC_PASSWORD={'x' * 73}", "72 bytes"),
    ],
)
def test_credentials_that_would_never_be_accepted_are_refused(refusal, config, problem):
    _, line = refusal(config).splitlines()
    assert problem in line


def test_a_stored_lab_keeps_credentials_that_are_now_refused():
    assert restore({"IRONIC_PASSWORD": "café"}, {}).ironic_password == "café"


@pytest.mark.parametrize("name", ["BMC_PASSWORD", "IRONIC_PASSWORD"])
def test_bmo_would_drop_the_spaces_around_a_password(resolve, name):
    (notice,) = resolve(**{name: "secret "}).notices
    assert "Bare Metal Operator" in notice
    assert resolve(**{name: "secret "}, DEVENV_CONTROLLERS="none").notices == []


@pytest.mark.parametrize("quotes", ["\u201c\u201d", "\u2018\u2019", "\u201e\u201c", "\u201d\u201d"])
def test_curly_quotes_are_taken_off_with_a_notice(resolve, quotes):
    resolved = resolve("BMC_PASSWORD={0}secret{1}\nNUM_NODES={0}3{1}".format(*quotes))
    assert (resolved.settings.bmc_password, resolved.settings.num_nodes) == ("secret", 3)
    assert [(notice.split()[0], "curly quotes" in notice) for notice in resolved.notices] == [
        ("BMC_PASSWORD", True),
        ("NUM_NODES", True),
    ]
    assert "secret" not in resolved.notices[0]
    assert restore(resolved.saved, {}).bmc_password == "secret"


def test_curly_quotes_inside_a_value_stay_with_a_notice(resolve):
    resolved = resolve(IRONIC_KERNEL_PARAMS="a=\u201cb c\u201d")
    assert resolved.settings.ironic_kernel_params == "a=\u201cb c\u201d"
    assert "curly quotes" in resolved.notices[0]


def test_curly_quotes_that_break_the_file_are_named(refusal):
    assert "line 2 has curly quotes" in refusal("A=1\nIRONIC_KERNEL_PARAMS=\u201cquiet no-such-command\u201d\n")
