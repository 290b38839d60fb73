"""What the tests of workload clusters, and their benchmark, share."""

from pathlib import Path

import yaml

from tests.support import metal3_controllers
from tests.support.labs import Lab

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
