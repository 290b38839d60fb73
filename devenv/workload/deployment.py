"""What a deployment asks of BMO or of Ironic, for a disk image and for a live ISO."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

from devenv.backends.ironic_api import IronicApi, IronicNode
from devenv.backends.kube import Object
from devenv.engine import Change
from devenv.model.workload import DiskImage
from devenv.workload.writer import ConfigDrive

LIVE_ISO = "live-iso"
RAMDISK = "ramdisk"
DEFAULT_INTERFACE = {"deploy_interface": None}


def host_image(image: DiskImage) -> Object:
    """A BareMetalHost's `spec.image`."""
    checksum = {} if image.format == LIVE_ISO else {"checksum": image.checksum, "checksumType": image.checksum_type}
    return {"url": image.url, "format": image.format, **checksum}


def deploy(ironic: IronicApi, name: str, image: DiskImage, drive: ConfigDrive) -> None:
    """Start the deployment of an available node."""
    if image.format == LIVE_ISO:
        ironic.update_node(name, {"instance_info": {"boot_iso": image.url}, "deploy_interface": RAMDISK})
        # No config drive, as with BMO: it would take a virtual USB slot, which few BMCs have.
        ironic.move(name, "active")
    else:
        instance = {"image_source": image.url, "image_checksum": image.checksum, "image_disk_format": image.format}
        interface = DEFAULT_INTERFACE if _boots_live(ironic.node(name)) else {}
        ironic.update_node(name, {"instance_info": instance, **interface})
        ironic.move(name, "active", configdrive=asdict(drive))


def image_url(node: IronicNode) -> str:
    """What a deployed node was given."""
    instance = node["instance_info"]
    return str(instance.get("boot_iso") or instance.get("image_source", ""))


def ensure_default_interface(ironic: IronicApi, name: str) -> Iterator[Change]:
    """For an available node. Ironic keeps the interface of a live ISO, with which no disk image can be deployed."""
    if _boots_live(ironic.node(name)):
        yield Change("update", f"the deploy interface of {name}", partial(ironic.update_node, name, DEFAULT_INTERFACE))


def _boots_live(node: IronicNode) -> bool:
    return bool(node["deploy_interface"] == RAMDISK)
