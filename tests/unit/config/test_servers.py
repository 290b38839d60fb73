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


@pytest.mark.parametrize(
    ("properties", "mode"),
    [
        ({"boot_mode": "legacy"}, "legacy"),
        ({"capabilities": "boot_mode:bios"}, "legacy"),
        ({"capabilities": "boot_mode:uefi, secure_boot:true"}, "UEFISecureBoot"),
        ({"capabilities": {"boot_mode": "bios", "secure_boot": False}}, "legacy"),
    ],
)
def test_the_boot_mode_may_be_among_the_properties(resolve, config, properties, mode):
    resolved = resolve(config(server(properties=properties)))
    assert hosts.bare_metal_host(lab_of(resolved).nodes[0])["spec"]["bootMode"] == mode
    assert resolved.notices == []


def test_ironics_own_root_device_and_a_size_with_a_unit_count(resolve, config):
    properties = {"root_device": {"serial": "s== S 1", "size": ">= 100", "rotational": "false"}, "local_gb": "1T"}
    (node,) = lab_of(resolve(config(server(properties=properties)))).nodes
    assert node.root_device_hints == {"serialNumber": "S 1", "minSizeGigabytes": 100, "rotational": False}
    assert node.hardware.target_node_disk == 1024


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"properties": {"boot_mode": "efi"}}, "properties.boot_mode is 'efi'"),
        ({"boot_mode": "UEFI", "properties": {"boot_mode": "bios"}}, "disagree"),
        ({"properties": {"root_device": {"name": "<or> /dev/sda <or> /dev/sdb"}}}, "cannot make that comparison"),
    ],
)
def test_a_wrong_property_is_refused_but_a_lab_that_stored_it_keeps_its_server(refusal, config, fields, words):
    assert words in refusal(config(server(**fields)))
    assert len(restore({"servers": json.dumps({"nodes": [server(**fields)]})}, {}).servers) == 1


def test_every_key_without_effect_gets_one_notice_for_all_servers(resolve, config):
    def entry(number):
        info = {
            "address": f"redfish://b{number}:8000{SYSTEM}",
            "port": 443,
            "system_id": "/other",
            "deploy_kernel": "k",
        }
        info |= ACCOUNT | {"redfish_username": "other", "redfish_auth_type": "basic", "verify_ca": True}
        ports = [{"address": f"aa:00:00:00:00:0{number}", "mtu": 1}, {"address": f"aa:00:00:00:01:0{number}"}]
        properties = {"cpu_arch": "aarch64", "local_gb": "big", "cpus": 4, "capabilities": "iscsi_boot:true"}
        more = {"driver": "ipmi", "resource_class": "gpu", "bootMode": "legacy", servers.UNVERIFIED: True}
        return server(number, driver_info=info, ports=ports, properties=properties, **more)

    notices = resolve(config(text=json.dumps({"nodes": [entry(1), entry(2)], "version": 1}))).notices
    top, *keys = (notice.partition("nodes.json: ")[2].partition(" has no effect: ")[0] for notice in notices)
    assert top == "version"
    assert {key.removesuffix(" of rack-1 and 1 more") for key in keys} == {
        *("driver", "resource_class", "bootMode", "ports[0].mtu", "ports[1].address"),
        *(f"driver_info.{key}" for key in ("port", "system_id", "deploy_kernel", "username", "redfish_auth_type")),
        "driver_info.verify_ca",
        *(f"properties.{key}" for key in ("cpu_arch", "local_gb", "cpus", "capabilities.iscsi_boot")),
    }


def test_keys_that_say_what_holds_anyway_get_no_notice(resolve, config):
    info = ACCOUNT | {"address": f"redfish-virtualmedia://b:8000{SYSTEM}", "port": "8000", "redfish_verify_ca": "False"}
    more = {"driver": "redfish", "resource_class": "baremetal", "properties": {"local_gb": "50", "cpu_arch": "x86_64"}}
    assert resolve(config(server(driver_info=info, **more))).notices == []


def test_a_repeated_key_an_odd_password_and_a_setting_for_one_node_get_notices(resolve, config):
    text = json.dumps({"nodes": [server(driver_info={"address": "b", "username": "a", "password": "café"})]})
    notices = resolve(config(text=text.replace('{"name"', '{"name": "a", "name"')) + " NODE_0_BOOT_MODE=legacy").notices
    for notice, words in zip(notices, ["NODE_0_BOOT_MODE", "the first name of", "is not ASCII"], strict=True):
        assert words in notice


INNER_KEYS = ["address", "port", "name", "capabilities", "root_device", "local_gb", "size"]
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(INNER_KEYS), inner),
    max_leaves=4,
)
FIELDS = ["name", "driver", "driver_info", "ports", "boot_mode", "root_device_hints", "properties"]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.dictionaries(st.sampled_from(FIELDS), ANYTHING, max_size=2))
def test_any_entry_gives_a_server_or_a_mistake(fields):
    listing = servers.parse(json.dumps({"nodes": [server(**fields)]}))
    assert listing.entries or listing.problems
