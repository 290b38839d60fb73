"""NODES_FILE."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devenv.config import restore, servers
from devenv.model import hosts
from devenv.model.lab import LabSpec

ACCOUNT = {"username": "root", "password": " it's $ecret "}
SYSTEM = "/redfish/v1/Systems/1"


def server(number=1, **fields):
    info = {"address": f"ipmi://10.0.0.{number}", **ACCOUNT}
    return {
        "name": f"rack-{number}",
        "driver_info": info,
        "ports": [{"address": f"AA-00-00-00-00-0{number}"}],
        **fields,
    }


@pytest.fixture
def config(tmp_path):
    def write(*nodes, text=None, encoding="utf-8"):
        (tmp_path / "nodes.json").write_text(text or json.dumps({"nodes": nodes}), encoding)
        return f"NODES_PLATFORM=baremetal PRO_IF=eth1 NODES_FILE={tmp_path}/nodes.json"

    return write


def lab_of(resolved):
    return LabSpec(resolved.settings, "upstream", "kvm")


def older(protocol, **keys):
    return {f"{protocol}_{key}": value for key, value in (ACCOUNT | keys).items()}


@pytest.mark.parametrize(
    ("fields", "address", "unverified"),
    [
        ({}, "ipmi://10.0.0.1:623", None),
        ({"driver_info": ACCOUNT | {"address": "bmc.example", "port": "6230"}}, "ipmi://bmc.example:6230", None),
        ({"driver_info": older("ipmi", address="fd00::1")}, "ipmi://[fd00::1]:623", None),
        (
            {"driver_info": older("redfish", address="http://b:8000/", system_id=SYSTEM)},
            f"redfish+http://b:8000{SYSTEM}",
            None,
        ),
        ({"driver_info": older("redfish", address="b", verify_ca="False")}, "redfish+https://b:443", True),
        (
            {
                "driver_info": ACCOUNT | {"address": f"idrac-virtualmedia://b{SYSTEM}"},
                "disable_certificate_verification": True,
            },
            f"idrac-virtualmedia+https://b:443{SYSTEM}",
            True,
        ),
    ],
)
def test_each_way_to_name_a_bmc(resolve, config, fields, address, unverified):
    (node,) = lab_of(resolve(config(server(**fields)))).nodes
    bmc = hosts.bare_metal_host(node)["spec"]["bmc"]
    assert (bmc["address"], bmc.get("disableCertificateVerification")) == (address, unverified)
    assert (node.name, node.mac, node.bmc.password) == ("rack-1", "aa:00:00:00:00:01", ACCOUNT["password"])


def test_a_servers_own_boot_mode_and_hints_reach_its_host_and_its_node(resolve, config):
    own = server(2, boot_mode="BIOS", root_device_hints={"serial": "S 1", "minSizeGigabytes": "100"})
    lab = lab_of(resolve(config(server(), own, encoding="utf-16")))
    plain, special = (hosts.bare_metal_host(node)["spec"] for node in lab.nodes)
    assert (plain["bootMode"], "rootDeviceHints" in plain) == ("UEFI", False)
    assert (special["bootMode"], special["rootDeviceHints"]) == (
        "legacy",
        {"serialNumber": "S 1", "minSizeGigabytes": 100},
    )
    assert hosts.ironic_node(lab, lab.nodes[1])["properties"]["root_device"] == {"serial": "s== S 1", "size": ">= 100"}
    assert (lab.dhcp_hosts, lab.dhcp_ignore) == (["aa:00:00:00:00:01", "aa:00:00:00:00:02"], "tag:!known")


def test_a_lab_keeps_its_servers_when_the_file_is_gone(resolve, config, tmp_path):
    resolved = resolve(config(server()))
    (tmp_path / "nodes.json").unlink()
    assert restore(resolved.saved, {}).servers == resolved.settings.servers != ()


def test_invalid_json_is_reported_with_its_line(refusal, config):
    assert "nodes.json: line 3, column 1: not valid JSON" in refusal(config(text='{"nodes": [\n{},\n]}'))


def test_all_mistakes_are_reported_together_without_a_password(refusal, config):
    report = refusal(config(server(), server(), server(3, boot_mode="efi"), server(4, ports=[]), server(5, name="A_b")))
    for words in "same name", "same MAC", "same BMC", "nodes[2]: boot_mode", "nodes[3]: ports", "nodes[4]: name":
        assert words in report
    assert "ecret" not in report


@pytest.mark.parametrize(
    ("more", "words"),
    [("PRO_IF=", "PRO_IF"), ("NODES_FILE=", "listed in a file"), ("BOOTSTRAP_CLUSTER=embedded", "needs a host lab")],
)
def test_what_real_servers_need(refusal, config, more, words):
    assert words in refusal(f"{config(server())} {more}")


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["address", "port", "name"]), inner),
    max_leaves=4,
)
FIELDS = ["name", "driver", "driver_info", "ports", "boot_mode", "root_device_hints", "properties"]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.dictionaries(st.sampled_from(FIELDS), ANYTHING, max_size=2))
def test_any_entry_gives_a_server_or_a_mistake(fields):
    entries, problems = servers.parse(json.dumps({"nodes": [server(**fields)]}))
    assert len(entries) + len(problems) == 1
