"""A node as Kubernetes, Ironic and upstream's inventory file each describe it."""

import base64
from typing import Any

from devenv.config import root_hints
from devenv.model.controllers_manifest import definition
from devenv.model.lab import LabSpec
from devenv.model.nodes import Node

Manifest = dict[str, Any]

HOST_API = "metal3.io/v1alpha1"
HOST_CRD = "baremetalhosts.metal3.io"
BOOT_INTERFACES = {
    "ipmi": "ipxe",
    "redfish": "ipxe",
    "redfish-virtualmedia": "redfish-virtual-media",
    "redfish-uefihttp": "redfish-https",
}
IRONIC_CAPABILITIES = {
    "legacy": "boot_mode:bios",
    "UEFI": "boot_mode:uefi",
    "UEFISecureBoot": "boot_mode:uefi,secure_boot:true",
}


def config_drive_name(host: str) -> str:
    return f"{host}-config-drive"


def secret_name(host: str) -> str:
    return f"{host}-bmc-secret"


def bmc_secret(node: Node) -> Manifest:
    credentials = {"username": node.bmc.username, "password": node.bmc.password}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": secret_name(node.name)},
        "type": "Opaque",
        "data": {key: base64.b64encode(value.encode()).decode() for key, value in credentials.items()},
    }


def bare_metal_host(node: Node) -> Manifest:
    bmc: Manifest = {"address": node.bmc.address, "credentialsName": secret_name(node.name)}
    if node.bmc.is_redfish and not node.bmc.verifies:
        bmc["disableCertificateVerification"] = True
    spec = {"online": True, "bootMACAddress": node.mac, "bootMode": node.hardware.boot_mode, "bmc": bmc}
    if node.root_device_hints:
        spec["rootDeviceHints"] = node.root_device_hints
    metadata = {"name": node.name} | ({"labels": dict(pair.split("=") for pair in node.labels)} if node.labels else {})
    return {"apiVersion": HOST_API, "kind": "BareMetalHost", "metadata": metadata, "spec": spec}


def minimal_host_crd() -> Manifest:
    """Lets the API hold BareMetalHosts when there is no operator to bring the real definition."""
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    columns = {"BMC": ".spec.bmc.address", "MAC": ".spec.bootMACAddress", "Boot mode": ".spec.bootMode"}
    version = {
        "name": "v1alpha1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": anything, "status": anything}}},
        "additionalPrinterColumns": [{"name": name, "type": "string", "jsonPath": at} for name, at in columns.items()],
    }
    names = {"kind": "BareMetalHost", "plural": "baremetalhosts", "shortNames": ["bmh", "bmhost"]}
    spec = {"group": "metal3.io", "scope": "Namespaced", "names": names, "versions": [version]}
    return definition(HOST_CRD) | {"spec": spec}


def ironic_driver_info(node: Node) -> dict[str, Any]:
    bmc = node.bmc
    if bmc.is_redfish:
        info = {"address": bmc.origin, "verify_ca": bmc.verifies} | ({"system_id": bmc.path} if bmc.path else {})
    else:
        info = {"address": str(bmc.host), "port": bmc.port}
    info |= {"username": bmc.username, "password": bmc.password}
    return {f"{'redfish' if bmc.is_redfish else 'ipmi'}_{key}": value for key, value in info.items()}


def disks_to_spare(node: Node) -> list[dict[str, str]]:
    """Ironic's hints for the disks that cleaning must skip, or it would wipe the filesystems that were asked for."""
    return [{"serial": disk.serial} for disk in node.data_disks if disk.filesystem]


def ironic_node(lab: LabSpec, node: Node) -> dict[str, Any]:
    properties: dict[str, Any] = {"capabilities": IRONIC_CAPABILITIES[node.hardware.boot_mode], "cpu_arch": "x86_64"}
    if node.root_device_hints:
        properties["root_device"] = root_hints.for_ironic(node.root_device_hints)
    if spared := disks_to_spare(node):
        properties["skip_block_devices"] = spared
    driver_info = ironic_driver_info(node)
    if lab.settings.deploy_iso_url and BOOT_INTERFACES[node.bmc.driver] != "ipxe":
        driver_info["deploy_iso"] = lab.settings.deploy_iso_url
    return {
        "name": node.name,
        "uuid": node.uuid,
        "driver": "redfish" if node.bmc.is_redfish else "ipmi",
        "driver_info": driver_info,
        "boot_interface": BOOT_INTERFACES[node.bmc.driver],
        "inspect_interface": "agent",
        "resource_class": "baremetal",
        "properties": properties,
    }


def inventory_entry(lab: LabSpec, node: Node) -> dict[str, Any]:
    """One of the nodes in ironic_nodes.json, where numbers are strings."""
    driver_info = {
        "username": node.bmc.username,
        "password": node.bmc.password,
        "port": str(node.bmc.port),
        "address": node.bmc.address,
        "deploy_kernel": f"{lab.image_server}/images/ironic-python-agent.kernel",
        "deploy_ramdisk": f"{lab.image_server}/images/ironic-python-agent.initramfs",
    }
    if node.bmc.is_redfish:
        driver_info["redfish_verify_ca"] = str(node.bmc.verifies)
    return {
        "name": node.name,
        "driver": node.bmc.driver,
        "resource_class": "baremetal",
        "driver_info": driver_info,
        "ports": [{"address": node.mac, "pxe_enabled": True}],
        "properties": {"local_gb": str(node.hardware.target_node_disk), "cpu_arch": "x86_64"},
    }
