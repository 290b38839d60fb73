"""Values, defaults and precedence."""

import subprocess
import sys
from ipaddress import ip_address, ip_network

import pytest

from devenv.config import exports, places, restore
from devenv.config.hardware import DataDisk
from devenv.errors import UsageError


def test_precedence_is_flag_file_environment_remembered(resolve):
    def count(*config, **sources):
        return resolve(*config, remembered={"NUM_NODES": "3"}, **sources).settings.num_nodes

    assert count() == 3
    assert count(NUM_NODES="4") == 4
    assert count("NUM_NODES=5", NUM_NODES="4") == 5
    assert count("NUM_NODES=5", NUM_NODES="4", flags={"NUM_NODES": "0"}) == 0


@pytest.mark.parametrize("config", ["NUM_NODES=", "NUM_NODES=' '", "unset NUM_NODES"])
def test_empty_means_the_default(resolve, config):
    settings = resolve(config, NUM_NODES="7").settings
    assert settings.num_nodes == 2
    assert "NUM_NODES" not in settings.given


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        *(("SKIP_APPLY_BMH", text, True) for text in ("True", "yes", "y", "1", "TRUE ")),
        *(("IRONIC_TLS_SETUP", text, False) for text in ("False", "no", "N", "0")),
        ("BOOT_MODE", "uefisecureboot", "UEFISecureBoot"),
        ("IMAGE_OS", "Ubuntu", "ubuntu"),
        ("BMC_DRIVER", "Redfish ", "redfish"),
        ("NUM_NODES", " 08", 8),
        ("KUBERNETES_VERSION", "1.36.0", "v1.36.0"),
        ("NODE_DRAIN_TIMEOUT", "30s", 30),
        ("CAPM3RELEASEBRANCH", "1.12", "release-1.12"),
        ("CONTAINER_REGISTRY", "mirror.example:5000/quay/", "mirror.example:5000/quay"),
        ("EXTERNAL_SUBNET_V4", "10.1.2.1/24", ip_network("10.1.2.0/24")),
        ("BMC_PASSWORD", " it's $x ", " it's $x "),
    ],
)
def test_values_as_people_type_them(resolve, name, text, value):
    settings = resolve(**{name: text}).settings
    assert getattr(settings, name.lower()) == value
    assert name in settings.given
    assert name.lower() in settings.given


def test_paths_become_absolute(resolve, tmp_path):
    settings = resolve('WORKING_DIR="~/lab/"\nBMOPATH=src/../bmo\nGOPATH=/a:/b').settings
    assert (settings.working_dir, settings.bmopath) == (tmp_path / "home/lab", tmp_path / "bmo")
    assert str(settings.m3path) == "/a/src/github.com/metal3-io"


def test_an_old_name_is_read_as_the_new_one(resolve):
    resolved = resolve("PROVISIONING_IPV6=true\nEPHEMERAL_CLUSTER=kind")
    assert resolved.settings.cluster_bare_metal_provisioner_host == "[fd2e:6f44:5dd8:b856::2]"
    assert resolved.settings.bootstrap_cluster == "kind"
    assert resolved.notices == []


def test_other_settings_leave_no_trace_of_the_defaults(resolve):
    settings = resolve(
        BOOTSTRAP_CLUSTER="kind",
        BARE_METAL_PROVISIONER_NETWORK="10.5.0.0/16",
        EXTERNAL_SUBNET_V4="10.6.0.0/24",
        WORKING_DIR="/srv/lab",
        CONTAINER_REGISTRY="mirror.example",
        DOCKER_HUB_PROXY="hub.example",
    ).settings
    everything = " ".join(exports(settings).values())
    assert [old for old in ("172.22.", "192.168.111.", "/opt/", "quay.io", "docker.io") if old in everything] == []


def test_the_unused_family_is_blank(resolve):
    v6 = resolve(IP_STACK="v6", EXTERNAL_SUBNET_V4="10.0.0.0/24").settings
    assert (v6.external_subnet_v4, v6.external_dhcp_v4_start, v6.registry) == (None, None, "[fd55::1]:5000")
    assert resolve().settings.external_subnet_v6 is None


def test_the_pool_starts_past_the_leases(resolve):
    assert resolve().settings.ipam_provisioning_pool_range_start == ip_address("172.22.0.101")
    longer = resolve(CLUSTER_DHCP_RANGE="172.22.0.10,172.22.0.150").settings
    assert longer.cluster_dhcp_range_end + 1 == longer.ipam_provisioning_pool_range_start == ip_address("172.22.0.151")


def test_naming_an_agent_picks_upstreams(resolve):
    assert resolve().settings.devenv_agent is None
    assert resolve(IPA_BRANCH="stable/2026.1").settings.devenv_agent == "upstream"


@pytest.mark.parametrize(
    ("sources", "cluster", "reason"),
    [
        ({}, "embedded", "the default"),
        ({"MANAGE_PRO_BRIDGE": "y", "USE_IRSO": "false"}, "embedded", "the default"),
        ({"PRO_IF": "eth1"}, "kind", "PRO_IF needs a host lab"),
        ({"CAPM3_LOCAL_IMAGE": "/src"}, "kind", "CAPM3_LOCAL_IMAGE needs a host lab"),
        ({"DEVENV_PREFER_HOST_LAB": "true"}, "kind", "metal3-dev-env's default"),
        ({"flags": {"BOOTSTRAP_CLUSTER": "kind"}}, "kind", "from --cluster"),
        (
            {"DEVENV_PREFER_HOST_LAB": "true", "remembered": {"BOOTSTRAP_CLUSTER": "embedded"}},
            "embedded",
            "what this lab already is",
        ),
    ],
)
def test_choice_of_cluster(resolve, tmp_path, sources, cluster, reason):
    settings = resolve(lab="blue", CONTAINER_RUNTIME="docker", **sources).settings
    assert (settings.bootstrap_cluster, settings.cluster_reason) == (cluster, reason)
    folders = {"embedded": f"{tmp_path}/home/.local/share/devenv/blue", "kind": "/opt/metal3-dev-env"}
    assert str(settings.working_dir) == folders[cluster]


def test_local_images_come_from_switches_and_names(resolve):
    images = resolve(BUILD_IPAM_LOCALLY="true", IPAMPATH="/ipam", BMO_LOCAL_IMAGE="/bmo").settings.local_images
    assert {name: str(path) for name, path in images.items()} == {"IPAM": "/ipam", "BARE_METAL_OPERATOR": "/bmo"}


def test_a_nodes_own_setting_beats_the_labs(resolve):
    settings = resolve(
        "NUM_NODES=4 VM_DATA_DISKS=10G:EXT4,512MiB VM_EXTRADISKS=true\n"
        "NODE_1_VM_DATA_DISKS=none NODE_1_BOOT_MODE=Legacy NODE_1_MAC=52-54-00-AB-CD-EF NODE_2_BMC_DRIVER=ipmi"
    ).settings
    nodes = [settings.hardware(index) for index in range(4)]
    assert [node.bmc_driver for node in nodes] == ["ipmi", "redfish", "ipmi", "ipmi"]
    assert nodes[0].data_disks == (DataDisk(8 << 30), DataDisk(10 << 30, "ext4"), DataDisk(512 << 20))
    assert (nodes[0].boot_mode, nodes[0].mac) == ("UEFI", None)
    assert (nodes[1].boot_mode, nodes[1].mac) == ("legacy", "52:54:00:ab:cd:ef")
    assert nodes[1].data_disks == (DataDisk(8 << 30),)


def test_proxies_and_other_variables_come_from_the_file_over_the_environment(resolve):
    settings = resolve(
        "HTTPS_PROXY=http://file\nEXP_A=file", HTTPS_PROXY="http://env", EXP_A="env", EXP_B="env"
    ).settings
    assert settings.proxies == {"HTTPS_PROXY": "http://file", "https_proxy": "http://file"}
    assert (settings.variables["EXP_A"], settings.variables["EXP_B"]) == ("file", "env")


def test_restore_needs_neither_the_file_nor_the_same_shell(resolve, tmp_path, environ):
    (tmp_path / "ironic").mkdir()
    resolved = resolve("IRONIC_SOURCE=ironic NODE_0_VM_RNG=no EXP_A=1", flags={"NUM_NODES": "5"}, TOKEN="secret")
    (tmp_path / "ironic").rmdir()
    (tmp_path / "config_me.sh").unlink()

    assert "secret" not in resolved.saved.values()
    assert restore(resolved.saved, environ | {"TOKEN": "secret"}) == resolved.settings
    later = restore(resolved.saved | {"FUTURE": "1", "BOOT_MODE": "future"}, {"HOME": "/other", "NAMESPACE": "other"})
    assert later.variables["EXP_A"] == "1"
    assert later.model_copy(update={"variables": resolved.settings.variables}) == resolved.settings


@pytest.mark.parametrize("name", ["../x", "a b", "-a", "a/b", "x" * 33, "a\n"])
def test_a_labs_name_must_be_safe_in_a_path(name):
    with pytest.raises(UsageError):
        places.lab_name(name, {})


def test_state_follows_xdg_unless_that_is_relative():
    assert places.lab_name(None, {"DEVENV_LAB": "blue"}) == "blue"
    assert str(places.state_dir("a", {"HOME": "/h", "XDG_STATE_HOME": "/s"})) == "/s/devenv/a"
    assert str(places.state_dir("a", {"HOME": "/h", "XDG_STATE_HOME": "s"})) == "/h/.local/state/devenv/a"


def test_places_do_not_import_pydantic():
    code = "import sys, devenv.config.places; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
