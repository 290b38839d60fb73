"""The images and files that a machine's public servers hold, under the names of the release-1.13 train."""

import os
import re
import subprocess
import tarfile
from pathlib import Path

from devenv.backends import boot_images
from devenv.backends.cache import Artifact
from devenv.backends.ironic_environment import ironic_environment
from tests.support.rig import node_image, public
from tests.support.rig.debian_layers import base_layer, package_layer, with_capabilities, with_libraries
from tests.support.rig.layers import Folder, Link, image, layer, read_archive
from tests.support.rig.paths import BUILDS, CACHE, DATA

IRONIC_ARCHIVE_VARIABLE = "DEVENV_TEST_IRONIC_IMAGE"
NODE_DISK = "node.qcow2"
SETTINGS = {
    "CAPM3RELEASEBRANCH": "release-1.13",
    "CONTAINER_REGISTRY": public.REGISTRY,
    "DOCKER_HUB_PROXY": public.REGISTRY,
    "KIND_NODE_IMAGE_VERSION": node_image.VERSION,
    "IPA_BASEURI": f"{public.FILES_URL}/ipa",
    "IMAGE_LOCATION": f"{public.FILES_URL}/images",
    "IMAGE_NAME": NODE_DISK,
}


def small_images():
    """Functions that make the images, by name."""
    return {"library/busybox": busybox_image, "library/registry:3.1.1": registry_image}


def lab_images():
    return {
        **small_images(),
        f"kindest/node:{node_image.VERSION}": node_image.node_image,
        "k8s-minikube/kicbase": node_image.minikube_image,
        "library/mariadb": mariadb_image,
        "metal3-io/ironic:release-35.0": ironic_image,
        "metal3-io/ipxe-builder": ipxe_builder_image,
        "metal3-io/keepalived:main": keepalived_image,
        "metal3-io/sushy-tools": sushy_tools_image,
        "metal3-io/vbmc": vbmc_image,
    }


def boot_files():
    """The files to serve, by name."""
    agent = boot_images.small_agent(CACHE).ensure()
    disk = boot_images.test_disk(CACHE).ensure()

    def pack(folder):
        with tarfile.open(folder / "agent.tar.gz", "w:gz", compresslevel=0) as archive:
            for kind in ("kernel", "initramfs"):
                archive.add(agent / f"ironic-python-agent.{kind}", f"ipa-centos9-master.{kind}")

    packed = Artifact("the agent's archive", BUILDS / f"archive-{agent.name}", pack).ensure()
    return {
        "ipa/ipa-centos9-master.tar.gz": packed / "agent.tar.gz",
        **{f"images/{NODE_DISK}{suffix}": disk / f"test-image.qcow2{suffix}" for suffix in ("", ".sha256sum")},
    }


def libraries_of(*programs):
    needed = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    return set(re.findall(r"(/\S+) \(0x", needed))


def controller_image(binary, entrypoint="/manager", **others):
    """The programs and their libraries alone, as the controllers' Dockerfiles leave them."""
    contents = {entrypoint.removeprefix("/"): Path(binary), "tmp": Folder(0o1777), **others}
    contents |= {path[1:]: Path(path).resolve() for path in libraries_of(binary, *others.values())}
    return image(layer("controller", contents), Entrypoint=[entrypoint], User="65532")


def busybox_image():
    return image(node_image.shell_layer(), Cmd=["sh"])


def registry_image():
    files = layer("registry-files", {".": DATA / "images/registry", **with_libraries("/usr/bin/docker-registry")})
    return image(
        node_image.shell_layer(),
        files,
        Entrypoint=["docker-registry", "serve"],
        Cmd=["/etc/distribution/config.yml"],
        ExposedPorts={"5000/tcp": {}},
        Volumes={"/var/lib/registry": {}},
    )


def mariadb_image():
    return image(
        base_layer(),
        package_layer("mariadb"),
        _scripts("mariadb"),
        Entrypoint=["docker-entrypoint.sh"],
        Cmd=["mariadbd"],
        Volumes={"/var/lib/mysql": {}},
    )


def ipxe_builder_image():
    return image(base_layer(), _scripts("ipxe-builder"), Cmd=["/opt/buildipxe.sh"])


def fake_ipa_image(source):
    """Upstream's own code, in Ironic's environment, which has all that it imports."""
    command = ["/bin/sh", "-c", '/opt/ironic/bin/python -m fake_ipa.main --config "$CONFIG"']
    return image(base_layer(), python_layer(), layer("fake-ipa", {"app": source}), Cmd=command, WorkingDir="/app")


def keepalived_image():
    files = {".": DATA / "images/keepalived", "conf": Folder(owner=65532), "data": Folder(owner=65532)}
    layers = base_layer(), layer("keepalived-files", files), with_capabilities("keepalived", 11, 12, 13)
    return image(*layers, Cmd=["/bin/bash", "/bin/manage-keepalived.sh"])


def vbmc_image():
    return image(base_layer(), python_layer(), Cmd=["/bin/sh", "-c", "/usr/local/bin/vbmcd --foreground"])


def sushy_tools_image():
    command = ["/bin/sh", "-c", "/usr/local/bin/redfish-emulator.sh"]
    return image(base_layer(), python_layer(), _scripts("sushy-tools"), Cmd=command)


def ironic_image():
    if archive := os.environ.get(IRONIC_ARCHIVE_VARIABLE):
        return read_archive(Path(archive).resolve())
    files = {
        ".": DATA / "images/ironic",
        "templates/uefi_esp_x86_64.img": boot_images.boot_loaders(CACHE).ensure() / "esp.img",
        "tftpboot/undionly.kpxe": Link("/usr/lib/ipxe/undionly.kpxe"),
        "tftpboot/snponly-x86_64.efi": Link("/usr/lib/ipxe/snponly.efi"),
        "usr/bin/mkisofs": Link("xorrisofs"),
        **{folder: Folder(owner=997) for folder in ("conf", "data", "shared")},
    }
    for command in ("runironic", "rundnsmasq", "runhttpd", "rundatabase-upgrade", "runonline-data-migrations"):
        files[f"usr/bin/{command}"] = Link("/opt/fixture/start.py")
    for probe in ("ironic-readiness", "ironic-liveness"):
        files[f"usr/bin/{probe}"] = Link("/opt/fixture/probe")
    return image(base_layer(), python_layer(), layer("ironic-files", files), with_capabilities("dnsmasq", 10, 12, 13))


def python_layer():
    """Ironic and the BMC emulators. The environment's interpreter is Debian's, which the base layer has too."""
    folder = ironic_environment(CACHE, version=None, source=None, sushy_source=None, emulators=True).ensure()
    contents = {"opt/ironic": folder}
    for name in ("ironic", "ironic-dbsync", "sushy-emulator", "vbmc", "vbmcd"):
        contents[f"usr/local/bin/{name}"] = Link(f"/opt/ironic/bin/{name}")
    return layer("python", contents)


def _scripts(name):
    return layer(f"{name}-files", {".": DATA / "images" / name})
