"""What a lab's settings turn into, read back with the parsers that will read it."""

import ast
import base64
import configparser
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import bcrypt
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from devenv.backends import templates
from devenv.config import restore
from devenv.engine.ledger import Ledger
from devenv.errors import UsageError
from devenv.labs import factory
from devenv.workflows.render import files_of

quick = settings(derandomize=True, max_examples=25, deadline=None, database=None)
AWKWARD = "ab\"'$%&<>#;:,\\{}[]= é*?!`|"
passwords = st.text(AWKWARD, min_size=1, max_size=10).filter(lambda text: text == text.strip())
folders = passwords.filter(lambda text: text not in (".", "..")).map("/labs/{}".format)


def render(**given):
    lab = restore({"DEVENV_CONTROLLERS": "none", "DEVENV_AGENT": "upstream", **given}, {"HOME": "/home/someone"})
    files = files_of(factory.assemble(lab, Ledger(Path("/nowhere/default"))), Path())
    return {str(file.path): file.text for file in files}


def domain(files, index=0):
    return ElementTree.fromstring(files[f"libvirt/node_{index}.xml"])


def test_the_inventory_and_the_manifests_are_upstreams():
    files = render(NUM_NODES="3")
    nodes = json.loads(files["ironic_nodes.json"])["nodes"]
    assert [node["driver"] for node in nodes] == ["ipmi", "redfish", "redfish-virtualmedia"]
    assert nodes[0]["driver_info"] == {
        "username": "admin",
        "password": "password",
        "port": "6230",
        "address": "ipmi://192.168.111.1:6230",
        "deploy_kernel": "http://172.22.0.1/images/ironic-python-agent.kernel",
        "deploy_ramdisk": "http://172.22.0.1/images/ironic-python-agent.initramfs",
    }
    assert nodes[0]["properties"] == {"local_gb": "50", "cpu_arch": "x86_64"}
    secret, host = yaml.safe_load_all(files["bmhs/node_2.yaml"])
    assert (secret["metadata"], host["metadata"]) == ({"name": "node-2-bmc-secret"}, {"name": "node-2"})
    uuid = domain(files, 2).findtext("uuid")
    assert host["spec"]["bmc"] == {
        "address": f"redfish-virtualmedia+https://192.168.111.1:8000/redfish/v1/Systems/{uuid}",
        "credentialsName": "node-2-bmc-secret",
        "disableCertificateVerification": True,
    }
    assert host["spec"]["bootMACAddress"] == nodes[2]["ports"][0]["address"]
    assert files["bmhosts_crs.yaml"] == "".join(files[f"bmhs/node_{index}.yaml"] for index in range(3))


def test_more_nodes_leave_the_other_nodes_and_the_services_as_they_are():
    two, four = render(), render(NUM_NODES="4")
    assert {name for name in two if two[name] != four[name]} == {
        "ironic_nodes.json",
        "bmhosts_crs.yaml",
        "libvirt/network-external.xml",
        "virtualbmc/bmcs.yaml",
        "virtualbmc/capm3-bmcs.yaml",
    }
    macs = [mac.get("address") for index in range(4) for mac in domain(four, index).iter("mac")]
    assert len(set(macs)) == 8


@pytest.mark.parametrize(("bus", "device"), [("scsi", "/dev/sda"), ("sata", "/dev/sda"), ("virtio", "/dev/vda")])
def test_the_root_device_hint_follows_the_bus(bus, device):
    files = render(NODE_1_VM_DISK_BUS=bus)
    assert domain(files, 1).find("devices/disk/target").get("bus") == bus
    assert list(yaml.safe_load_all(files["bmhs/node_1.yaml"]))[1]["spec"]["rootDeviceHints"] == {"deviceName": device}


def test_memory_follows_the_agent():
    assert [domain(render(DEVENV_AGENT=agent)).findtext("memory") for agent in ("small", "upstream")] == [
        "1024",
        "4096",
    ]


@quick
@given(st.lists(st.integers(0, 255), min_size=2, max_size=2, unique=True), st.integers(20000, 30000))
def test_other_settings_leave_no_trace_of_the_defaults(octets, port):
    files = render(
        EXTERNAL_SUBNET_V4=f"10.1.{octets[0]}.0/24",
        BARE_METAL_PROVISIONER_NETWORK=f"10.1.{octets[1]}.0/24",
        IP_STACK="v4v6",
        EXTERNAL_SUBNET_V6=f"fd99:{octets[0]}::/64",
        WORKING_DIR="/srv/lab",
        IRONIC_API_PORT=str(port),
        HTTP_PORT=str(port + 1),
        BARE_METAL_PROVISIONER_INTERFACE="endpoint",
        CLUSTER_DOMAIN="lab.example",
    )
    defaults = r"192\.168\.111|172\.22\.|fd55:|\.local/share|/opt/metal3|\b6385\b|\b6180\b|ironicendpoint|metalkube"
    assert {name: re.findall(defaults, text) for name, text in files.items() if re.search(defaults, text)} == {}
    assert f"10.1.{octets[1]}.2:{port}" in files["services/ironic/ironic.conf"]


@quick
@given(passwords, folders)
def test_text_stays_text(password, folder):
    files = render(BMC_PASSWORD=password, WORKING_DIR=folder)
    assert json.loads(files["ironic_nodes.json"])["nodes"][0]["driver_info"]["password"] == password
    assert (
        base64.b64decode(next(yaml.safe_load_all(files["bmhs/node_0.yaml"]))["data"]["password"]).decode() == password
    )
    assert domain(files).find("devices/disk/source").get("file") == f"{folder}/pool/node_0.qcow2"

    vbmc = configparser.ConfigParser()
    vbmc.read_string(files["virtualbmc/vbmc/conf/node_0/config"])
    assert vbmc["VirtualBMC"]["password"] == password

    assert bcrypt.checkpw(password.encode(), files["virtualbmc/sushy-tools/htpasswd"].strip().split(":")[1].encode())
    sushy = {
        line.targets[0].id: ast.literal_eval(line.value)
        for line in ast.parse(files["virtualbmc/sushy-tools/conf.py"]).body
    }
    assert sushy["SUSHY_EMULATOR_AUTH_FILE"] == f"{folder}/virtualbmc/sushy-tools/htpasswd"


@pytest.mark.parametrize("escape", [templates.oslo, templates.ini, templates.quoted])
def test_a_line_break_cannot_add_a_line(escape):
    with pytest.raises(UsageError, match="line break"):
        escape("a\n[api]")


def test_the_ssh_key_reaches_the_agent_without_its_comment(tmp_path):
    key = tmp_path / "key.pub"
    key.write_text('ssh-ed25519 AAAAC3 me" ; reboot ${x}\n')
    assert 'console=ttyS0 sshkey="ssh-ed25519 AAAAC3"\n' in render(SSH_PUB_KEY=str(key))["services/ironic/ironic.conf"]
