"""Errors and notices."""

import contextlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devenv.config import Request, catalog, exports, load
from devenv.errors import UsageError


def test_all_mistakes_come_together_with_value_origin_and_what_is_allowed(refusal, tmp_path):
    message = refusal(
        "\nBMC_DRIVER=idrac\nEXTERNAL_SUBNET_V4=172.22.0.0/16", flags={"NUM_NODES": "5001"}, HTTP_PORT="http"
    )
    config = tmp_path / "config_me.sh"
    assert message.split("\n  ") == [
        "the settings have 4 mistakes:",
        "HTTP_PORT='http' (from the environment): allowed: 1 to 65535",
        f"BMC_DRIVER='idrac' (from {config}:2): "
        "allowed: mixed, ipmi, redfish, redfish-virtualmedia or redfish-uefihttp",
        "NUM_NODES='5001' (from --nodes): allowed: 0 to 5000",
        "BARE_METAL_PROVISIONER_NETWORK='172.22.0.0/24' (the default), "
        f"EXTERNAL_SUBNET_V4='172.22.0.0/16' (from {config}:3): subnets must not overlap",
    ]


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        ("NUM_NODES=42", "addresses for 41 VMs"),
        ("NUM_NODES=5 CLUSTER_DHCP_RANGE=172.22.0.10,172.22.0.12", "addresses for 3 VMs"),
        ("CLUSTER_DHCP_RANGE=10.0.0.1,10.0.0.9", "addresses from 172.22.0.1 to 172.22.0.254"),
        ("CLUSTER_DHCP_RANGE_END=fd00::1", "addresses from 172.22.0.1"),
        ("CLUSTER_DHCP_RANGE_END=172.22.0.5", "end before it starts"),
        ("CLUSTER_DHCP_RANGE_START=172.22.0.2", "must not overlap"),
        ("CLUSTER_DHCP_RANGE=172.22.0.10,172.22.0.20 CLUSTER_DHCP_RANGE_END=172.22.0.30", "disagree"),
        ("IPAM_EXTERNALV4_POOL_RANGE_START=192.168.111.50", "must not overlap"),
        ("EXTERNAL_SUBNET_V4=fd00::/64", "an IPv4 subnet"),
        ("EXTERNAL_SUBNET_V4=10.0.0.0/28", "/24 or larger"),
        ("EXTERNAL_SUBNET_V4=10.0.0/24 EXTERNAL_SUBNET_V4_HOST=10.0.0.1", "an IPv4 subnet"),
        ("PROVISIONING_IPV6=true PROVISIONING_NETWORK=10.0.0.0/24", "true for an IPv6 network"),
        ("EXTRA_NETWORK_NAMES=my-net", "MY_NET_NETWORK_SUBNET_V4"),
        ("EXTRA_NETWORK_NAMES=external", "already has a network"),
        ("EXTRA_NETWORK_NAMES=a A_NETWORK_SUBNET_V4=192.168.0.0/16", "must not overlap"),
        ("POD_CIDR=192.168.0.0/16", "must not overlap"),
        ("POD_CIDR=10.0.0.0/16 SERVICE_CIDR=10.0.1.0/24", "must not overlap"),
        ("IP_STACK=v6 POD_CIDR=10.0.0.0/16", "has only IPv6"),
        ("IP_STACK=v4v6 POD_CIDR=fd01::/56,10.0.0.0/16", "same family as the address"),
        ("IP_STACK=v4v6 POD_CIDR=10.0.0.0/16,fd01::/56 SERVICE_CIDR=10.1.0.0/16", "both must be dual stack"),
        ("POD_CIDR=10.0.0.0/16,10.1.0.0/16", "one of each family"),
        ("CLUSTER_APIENDPOINT_IP=192.168.111.30", "must not overlap"),
        ("VM_TRUNK_VLANS=100,4095", "1 to 4094"),
        ("VM_DATA_DISKS=10", "10G:ext4"),
        ("NODE_0_LABELS=rack", "Kubernetes labels"),
        ("NODE_0_LABELS=rack=a,rack=b", "distinct keys"),
        ("NODE_0_LABELS=Example.com/rack=a", "Kubernetes labels"),
        ("NODE_0_NAMESPACE=Team_B", "lower-case letters"),
        ("NODE_0_MAC=01:00:5e:00:00:01", "unicast"),
        ("NODE_0_MAC=52:54:00:00:00:0a NODE_1_MAC=52-54-00-00-00-0A", "its own"),
        ("NODE_1_BOOT_MODE=legacy BMC_DRIVER=redfish-uefihttp", "HTTP boot needs UEFI"),
        ("BOOT_MODE=legacy PROVISIONING_IPV6=true", "IPv6 needs UEFI"),
        ("BOOT_MODE=UEFISecureBoot BMC_DRIVER=mixed", "secure boot with IPMI"),
        ("NODES_PLATFORM=fake NUM_NODES=5000 BMC_DRIVER=mixed NODE_0_BMC_DRIVER=redfish", "no IPMI"),
        ("BMC_USERNAME=seventeen-letters", "up to 16 bytes"),
        ("FAKE_IPA_MIN_BOOT_TIME=9 FAKE_IPA_MAX_BOOT_TIME=1", "must not exceed"),
        ("IMAGE_OS=ubunto", "allowed: "),
        ("HTTP_PORT=6385", "must differ"),
        ("OS_API__PORT=7000", "set only IRONIC_API_PORT"),
        ("IRONIC_AUTOMATED_CLEAN=never", "true or false"),
        ("DHCP_HOSTS=$'a\\nb'", "one line"),
        ("IRONIC_USERNAME=$'\\xff'", "one line"),
        ("PRO_IF=eth1 BOOTSTRAP_CLUSTER=embedded", "PRO_IF needs a host lab"),
        ("WORKING_DIR=~", "for the lab alone"),
        ("BMO_BINARY=config_me.sh", "not an executable"),
        ("IRONIC_SOURCE=missing", "not a folder"),
        ("SSH_PUB_KEY=missing.pub", "not a file"),
    ],
)
def test_one_mistake_gets_one_line(refusal, config, problem):
    _, line = refusal(config).splitlines()
    assert problem in line


def test_a_password_is_not_shown(refusal):
    message = refusal(BMC_PASSWORD="far too long for any IPMI")
    assert "BMC_PASSWORD (from the environment)" in message
    assert "far too long" not in message


@pytest.mark.parametrize(
    "config",
    [
        "NUM_NODES=0",
        "NUM_NODES=41",
        "NUM_NODES=70 EXTERNAL_DHCP_V4_END=192.168.111.99",
        "NUM_NODES=5000 NODES_PLATFORM=fake FAKE_IPA_MIN_BOOT_TIME=40",
        "BOOT_MODE=UEFISecureBoot",
        "BMC_DRIVER=redfish BMC_PASSWORD='longer than IPMI would allow'",
        "BARE_METAL_PROVISIONER_NETWORK=fd00:1::/64",
        "CLUSTER_DHCP_RANGE=172.22.0.10,172.22.0.250",
        "PROVISIONING_IP=172.22.0.1 DEVENV_LAB=default",
        "EDITOR=vi GOFLAGS=-v CLUSTER_TOPOLOGY=true EXP_RUNTIME_SDK=true http_proxy=http://proxy NO_PROXY=a",
        "MEMORY=2048\nTARGET_NODE_MEMORY=$MEMORY",
        "VM_DISK_BUS=sata NODE_1_VM_DISK_BUS=scsi VM_SCSI_MODEL=lsilogic",
        "NUM_NODE=3\nNUM_NODES=$NUM_NODE",
    ],
)
def test_sound_configs_pass_quietly(resolve, config):
    assert resolve(config).notices == []


@pytest.mark.parametrize(
    ("config", "notice"),
    [
        ("NUM_NODE=3", "did you mean NUM_NODES?"),
        ("NUM_NODE=${NUM_NODE:-3}", "did you mean NUM_NODES?"),
        ("boot_mode=legacy", "did you mean BOOT_MODE?"),
        ("NODE_1_MEMORY=2048", "did you mean NODE_1_TARGET_NODE_MEMORY?"),
        ("NODE_1_IP_STACK=v6", "the same for all nodes"),
        ("NODE_2_BOOT_MODE=legacy", "nodes count from 0"),
        ("FORCE_REPO_UPDATE=false", "never deletes"),
        ("KIND_NODE_IMAGE=mine", "only to kind and tilt labs"),
        ("EXTERNAL_SUBNET_V6=fd00::/64", "IP_STACK v6 or v4v6"),
        ("DEVENV_AGENT=small IPA_FLAVOR=debian", "upstream's agent"),
        ("A_NETWORK_SUBNET_V4=10.0.0.0/24", "not in EXTRA_NETWORK_NAMES"),
        ("IRONIC_DATA_DIR=/srv", "always $WORKING_DIR/ironic"),
        ("EPHEMERAL_CLUSTER=kind BOOTSTRAP_CLUSTER=embedded", "BOOTSTRAP_CLUSTER is set too"),
        ("NGINX_PROXY_IMAGE=nginx", "only the images that the lab uses"),
        ("DEVENV_LAB=other", "use --lab"),
        ("BOOTSTRAP_CLUSTER=kind IPA_DOWNLOADER_IMAGE=mine", "fetches the agent itself"),
        ("BOOTSTRAP_CLUSTER=kind MARIADB_IMAGE=mine", "IRONIC_USE_MARIADB is false"),
        ("BOOTSTRAP_CLUSTER=kind NODES_PLATFORM=fake VBMC_IMAGE=mine", "no VMs"),
        ("BOOTSTRAP_CLUSTER=kind KIND_NODE_IMAGE=a KIND_NODE_IMAGE_VERSION=v1", "KIND_NODE_IMAGE is set too"),
        ("IRONIC_BASIC_AUTH=false IRONIC_PASSWORD=a", "IRONIC_BASIC_AUTH is false"),
        ("CILIUM_VERSION=1.2.3", "CNI_PROVIDER is not cilium"),
        ("VM_DISK_BUS=sata VM_SCSI_MODEL=lsilogic", "no node has"),
        ("OS_CONDUCTOR_AUTOMATED_CLEAN=false", "did you mean OS_CONDUCTOR__AUTOMATED_CLEAN?"),
        ("OS_conductor__automated_clean=false", "did you mean OS_CONDUCTOR__AUTOMATED_CLEAN?"),
        ("IRONIC_AUTOMATED_CLEAN=false OS_CONDUCTOR__AUTOMATED_CLEAN=true", "is set too"),
        ("SEND_SENSOR_DATA=true", "only to host labs without"),
        ("DEFAULT_HOST_MEMORY=8192", "did you mean TARGET_NODE_MEMORY?"),
    ],
)
def test_nothing_in_the_file_is_ignored_in_silence(resolve, config, notice):
    (line,) = resolve(config).notices
    assert notice in line
    assert "config_me.sh:1" in line


def test_the_environment_gets_notices_too_but_no_guesses(resolve):
    assert resolve("", KIND_NODE_IMAGE="mine", NUM_MASTERS="3", NUM_NODE="3").notices == [
        "KIND_NODE_IMAGE (the environment) has no effect: it applies only to kind and tilt labs",
        "NUM_MASTERS (the environment) has no effect: set NUM_NODES",
    ]
    assert len(resolve("KIND_NODE_IMAGE=mine", KIND_NODE_IMAGE="mine").notices) == 1


def test_what_other_tools_put_in_the_environment_raises_no_alarm(resolve):
    names = """OS OS_CLOUD OS_AUTH_URL OS_PASSWORD OS_TOKEN GITHUB_TOKEN KUBECONFIG GOPATH POD_NAME PYENV_ROOT KREW_ROOT
        ANSIBLE_CONFIG DOCKER_DEFAULT_PLATFORM LIBVIRT_DEFAULT_URI MEMORY NUM_WORKERS CI_JOB_IMAGE DNS_IP WORKDIR"""
    assert resolve(**dict.fromkeys(names.split(), "x")).notices == []


def test_a_flag_without_effect_gets_a_notice(resolve):
    notices = resolve(flags={"BOOTSTRAP_CLUSTER": "kind", "DEVENV_ISOLATED": "true"}).notices
    assert notices == ["--isolated has no effect: it applies only to embedded labs"]


PLAUSIBLE = ["0", "true", "v6", "fake", "255.255.255.0/24", "255.255.255.255", "::/0", "fd00::1", "::1,1.1.1.1", "~x"]


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.dictionaries(st.sampled_from(sorted(catalog.SETTINGS)), st.sampled_from(PLAUSIBLE) | st.text(), max_size=6))
def test_any_text_gives_settings_or_a_usage_error(variables):
    with contextlib.suppress(UsageError):
        resolved = load(Request("a", environ={"HOME": "/nowhere", **variables}, cwd=Path("/nowhere")))
        assert exports(resolved.settings)["DEVENV_LAB"] == "a"
