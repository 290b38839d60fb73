import re
from typing import Any, Literal

from devenv.config import trains
from devenv.config.declaring import TRAINS, Area, computed, derived, derived_text, setting
from devenv.config.features import HOST_LAB, IRSO, Draft
from devenv.config.values import FileName, Image, Port, Registry, Text, Word, url_host

# The node image that devenv builds. A test holds the version to that of the pinned kubeadm.
BUILT_KUBERNETES = "v1.34.3"
BUILT_IMAGE = f"DEBIAN_12_NODE_IMAGE_K8S_{BUILT_KUBERNETES}.qcow2"


def builds_node_image(s: Draft) -> bool:
    return bool(s.image_os == "debian" and "IMAGE_LOCATION" not in s.given)


def _metal3_image(name: str, meaning: str) -> str:
    return derived_text(f"$CONTAINER_REGISTRY/metal3-io/{name}", meaning, HOST_LAB)


def _registry_image(s: Draft) -> str:
    return f"{s.docker_hub_proxy}/{'libpod' if s.docker_hub_proxy == 'quay.io' else 'library'}/registry:3.1.1"


class ContainerImageSettings(Area):
    """Container images"""

    container_registry: Registry = setting("quay.io", "Where Metal3's images come from")
    docker_hub_proxy: Registry = setting("docker.io", "Where Docker Hub's images come from", HOST_LAB)
    registry_port: Port = setting(5000, "Port of the lab's registry", HOST_LAB)
    registry: Registry = derived(
        "the external gateway and REGISTRY_PORT",
        lambda s: f"{url_host(s.external_subnet_v4_host or s.external_subnet_v6_host)}:{s.registry_port}",
        "Address and port of the lab's registry",
        HOST_LAB,
    )
    local_container_platform: Word = setting("linux/amd64", "Platform of the images to pull")

    bare_metal_operator_image: Image | None = setting(None, "Image of the Bare Metal Operator", unset=TRAINS)
    capm3_image: Image | None = setting(None, "Image of CAPM3", unset=TRAINS)
    ipam_image: Image | None = setting(None, "Image of IPAM", unset=TRAINS)
    ironic_image: Image | None = setting(None, "Image of Ironic, dnsmasq and httpd", HOST_LAB, unset=TRAINS)
    irso_image: Image | None = setting(None, "Image of the Ironic Standalone Operator", IRSO, unset=TRAINS)
    irso_tag: Word | None = setting(None, "Tag of the Ironic Standalone Operator's image", IRSO, unset=TRAINS)
    mariadb_tag: Word = setting("latest", "Tag of MariaDB's image", HOST_LAB)
    mariadb_image: Image = derived_text(
        "$DOCKER_HUB_PROXY/library/mariadb:$MARIADB_TAG", "Image of MariaDB, for Ironic's database", HOST_LAB
    )
    ironic_keepalived_image: Image = _metal3_image("keepalived:main", "Image of keepalived, for Ironic's address")
    ipa_downloader_image: Image = _metal3_image("ironic-ipa-downloader", "Image of the agent's downloader; never run")
    vbmc_image: Image = _metal3_image("vbmc", "Image of the IPMI emulator")
    sushy_tools_image: Image = _metal3_image("sushy-tools", "Image of the Redfish emulator")
    docker_registry_image: Image = derived(
        "$DOCKER_HUB_PROXY/library/registry:3.1.1", _registry_image, "Image of the lab's registry", HOST_LAB
    )


def _usual_system(s: Draft) -> Any:
    """An isolated lab can pull no container image, so it needs the node image that has them all."""
    has_own = {"IMAGE_NAME", "IMAGE_LOCATION"} & s.given
    has_version = "KUBERNETES_VERSION" in s.given and s.kubernetes_version != BUILT_KUBERNETES
    return "debian" if s.devenv_isolated and not (has_own or has_version) else "centos"


def _published_image(s: Draft) -> tuple[str, str]:
    """The location and name of the node image for IMAGE_OS."""
    if s.image_os == "debian":
        return str(s.devenv_cache_dir / "boot-images"), BUILT_IMAGE
    if s.image_os == "flatcar":
        return "https://stable.release.flatcar-linux.net/amd64-usr/current", "flatcar_production_qemu_image.img.bz2"
    if s.image_os == "cirros":
        return "https://download.cirros-cloud.net/0.5.2", "cirros-0.5.2-x86_64-disk.img"
    system = {"centos": "CENTOS_10", "ubuntu": "UBUNTU_24.04", "leap": "LEAP_15_6"}[s.image_os]
    name = f"{system}_NODE_IMAGE_K8S_{s.kubernetes_version}.qcow2"
    listed = trains.node_images().get(s.image_name if "IMAGE_NAME" in s.given else name)
    return listed or trains.former_location(s.kubernetes_version), name


def raw_name_of(image_name: str) -> str:
    unpacked = re.sub(r"\.(xz|bz2)$", "", image_name)
    return unpacked if unpacked.endswith(".iso") else re.sub(r"\.[^.]*$", "", unpacked) + "-raw.img"


def _image_url(s: Draft, name: str) -> str:
    return f"http://{s.bare_metal_provisioner_url_host}/images/{name}"


class NodeImageSettings(Area):
    """Node image"""

    image_os: Literal["centos", "ubuntu", "leap", "flatcar", "cirros", "debian"] = derived(
        "debian in an isolated lab that names no other image or version; else centos",
        _usual_system,
        "System in the node image; devenv builds the image for `debian`",
    )
    image_name: FileName = derived(
        "by IMAGE_OS and KUBERNETES_VERSION", lambda s: _published_image(s)[1], "File name of the node image"
    )
    image_location: Text = derived(
        "by IMAGE_OS and KUBERNETES_VERSION", lambda s: _published_image(s)[0], "URL or folder with the node image"
    )
    skip_node_image_prepull: bool = setting(False, "Do not download the node image during `up`")

    raw_image_name: str = computed("IMAGE_NAME, ending in -raw.img", lambda s: raw_name_of(s.image_name))
    image_url: str = computed("IMAGE_NAME on the image server", lambda s: _image_url(s, s.image_name))
    image_checksum: str = computed("$IMAGE_URL.sha256sum", lambda s: f"{s.image_url}.sha256sum")
    image_raw_url: str = computed("RAW_IMAGE_NAME on the image server", lambda s: _image_url(s, s.raw_image_name))
    image_raw_checksum: str = computed("$IMAGE_RAW_URL.sha256sum", lambda s: f"{s.image_raw_url}.sha256sum")
