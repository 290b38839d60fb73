"""What the tests of workload clusters, and their benchmark, share."""

import json
import re
import subprocess
from pathlib import Path

import yaml

from tests.support import metal3_controllers
from tests.support.labs import Lab, eventually

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDf2a1Lw0sO1cF8m7m0Qy0yq3o3oW5r1b1a9m2c3d4e5"
# Between them, these take every branch of the manifests.
PLAIN = {}
RICH = {
    "IP_STACK": "v4v6",
    "EXTERNAL_VLAN_ID": 3,
    "EXTRA_NETWORK_NAMES": "storage",
    "STORAGE_NETWORK_SUBNET_V4": "192.168.222.0/24",
    "VM_TRUNK_VLANS": "10,20",
    "VM_EXTRADISKS": "true",
    "VM_DATA_DISKS": "1G:xfs,2G",
    "CONTROL_PLANE_MACHINE_COUNT": 3,
    "MAX_SURGE_VALUE": 0,
    "NODE_DRAIN_TIMEOUT": 90,
    "IMAGE_OS": "ubuntu",
    "IMAGE_FORMAT": "qcow2",
    "IMAGE_CHECKSUM_TYPE": "sha512",
}
IPV6 = {"IP_STACK": "v6", "BARE_METAL_PROVISIONER_SUBNET_IPV6_ONLY": "true", "POD_CIDR": "fd00:100::/48"}
OLD_API = RICH | {"CAPI_VERSION": "v1beta1", "CAPM3_VERSION": "v1beta1"}
VARIANTS = {"plain": PLAIN, "rich": RICH, "ipv6": IPV6, "old-api": OLD_API}


def lab_with_key(folder, name="test", **settings):
    """Its node image and its network plugin would come from `folder`, which has neither."""
    key = folder / "key.pub"
    key.write_text(f"{KEY} someone{{{{at}}}}home\n")
    sources = {"IMAGE_LOCATION": folder, "DEVENV_CNI_SOURCE": folder / "cni"}
    return Lab(folder, name, **{"SSH_PUB_KEY": key, **sources, **settings})


def new_ssh_key(folder):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    return folder / "key"


def ssh_when_up(lab, node):
    """A function that returns the output of a shell command on the node."""
    eventually(lambda: lab.run("ssh", node, "--", "true", status=None).returncode == 0, seconds=900, pause=5)
    return lambda command: lab.run("ssh", node, "--", command).stdout


def with_clusterctl(lab):
    """On the lab's PATH, where devenv looks before it downloads one."""
    lab.environment["PATH"] += f":{metal3_controllers.FOLDER}/bin"
    return lab


def rendered_text(folder, **settings):
    return lab_with_key(folder, "unbuilt", **settings).run("provision", "cluster", "--render").stdout


def rendered(folder, **settings):
    """By kind and name."""
    return {
        (item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(rendered_text(folder, **settings))
    }


def real_settings():
    """For a lab with all six controllers, and FKAS."""
    settings = metal3_controllers.real_settings() | {"DEVENV_CONTROLLERS": "all"}
    binaries = Path(metal3_controllers.FOLDER, "bin")
    return settings | {"FKAS_BINARY": binaries / "fkas", "FKAS_RECONCILER_BINARY": binaries / "fkas-reconciler"}


def nodes_with_an_image(lab):
    """By name, the fake nodes whose disks hold an image, as the simulator last saved them."""
    folder = lab.working_dir / "services/simulator"
    saved = json.loads((folder / "state.json").read_text())["nodes"]
    nodes = json.loads((folder / "config.json").read_text())["nodes"]
    return {node["name"] for node in nodes if saved.get(node["uuid"], {}).get("has_image")}


def begin_to_provision(lab, node):
    """The command is killed once the deployment is under way."""
    with lab.start("provision", "host", node) as command:
        for line in command.stderr:
            if re.search(r"deploying|wait call-back|provisioning", line):
                break
        command.kill()


def move_host(lab, name, namespace):
    """As users do it by hand: detach the host, make a copy elsewhere, and delete the original."""
    lab.kubectl("annotate", "bmh", name, "baremetalhost.metal3.io/detached=")
    if "status" in lab.objects("bmh", name):
        eventually(lambda: lab.objects("bmh", name)["status"]["operationalStatus"] == "detached")
    copies = [lab.objects("secret", f"{name}-bmc-secret"), host := lab.objects("bmh", name)]
    for item in copies:
        kept = {key: item["metadata"][key] for key in ("name", "labels", "annotations")}
        item["metadata"] = kept | {"namespace": namespace}
    del host["metadata"]["annotations"]["baremetalhost.metal3.io/detached"]
    if "status" in host:
        host["metadata"]["annotations"]["baremetalhost.metal3.io/status"] = json.dumps(
            host.pop("status") | {"operationalStatus": "OK"}
        )
    lab.kubectl("delete", "bmh", name)
    lab.kubectl("create", "namespace", namespace)
    lab.kubectl("create", "-f-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": copies}))


def machines(lab, cluster):
    """The phase and the version of each, by name."""
    found = lab.objects("machines", "-A", "-l", f"cluster.x-k8s.io/cluster-name={cluster}")["items"]
    return {one["metadata"]["name"]: (one["status"]["phase"], one["spec"]["version"]) for one in found}


def nodes_ready(lab, stem):
    """The status of each Node's condition Ready, as the user's shell gets it with the cluster's kubeconfig."""
    found = lab.objects("nodes", kubeconfig=f"kubeconfig-{stem}.yaml")["items"]
    return {
        node["metadata"]["name"]: next(one["status"] for one in node["status"]["conditions"] if one["type"] == "Ready")
        for node in found
    }
