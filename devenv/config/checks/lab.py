"""Checks that the settings describe a possible lab, and that the files that they name exist."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from devenv.config import ironic_image, trains
from devenv.config.areas.controllers import capi_of
from devenv.config.areas.images import BUILT_IMAGE, BUILT_KUBERNETES, builds_node_image
from devenv.config.checks.mistake import Mistake
from devenv.config.features import BAREMETAL, EMBEDDED, EXISTING, IRONIC_CHECKOUT, MINIKUBE, VMS
from devenv.config.resolving import asked_for
from devenv.config.servers import UNKNOWN_HOSTS
from devenv.config.settings import Settings


def features(s: Settings, values: Mapping[str, Any]) -> Iterator[Mistake]:
    for name, feature in asked_for(values).items():
        if feature.needs_host_lab and EMBEDDED.in_use(s):
            remedy = "unset it, or use `--cluster kind` (after `devenv down`, if the lab exists)"
            yield Mistake((name, "BOOTSTRAP_CLUSTER"), f"{name} needs a host lab; {remedy}")


def pairs(s: Settings) -> Iterator[Mistake]:
    if s.fake_ipa_min_boot_time > s.fake_ipa_max_boot_time:
        yield Mistake(("FAKE_IPA_MIN_BOOT_TIME", "FAKE_IPA_MAX_BOOT_TIME"), "the first must not exceed the second")
    if s.http_port == s.ironic_api_port:
        yield Mistake(("HTTP_PORT", "IRONIC_API_PORT"), "they must differ")
    if s.pro_if and s.pro_if == s.int_if:
        yield Mistake(("PRO_IF", "INT_IF"), "an interface can be in only one bridge")
    if s.ipxe_enable_tls and not s.build_ipxe:
        yield Mistake(("IPXE_ENABLE_TLS", "BUILD_IPXE"), "only an iPXE built for this lab trusts its certificate")
    if s.enable_nated_provisioning_network and not VMS.in_use(s):
        yield Mistake(("ENABLE_NATED_PROVISIONING_NETWORK", "NODES_PLATFORM"), "it is libvirt that would do the NAT")
    if MINIKUBE.in_use(s) and s.minikube_driver not in ("kvm2", s.container_runtime):
        yield Mistake(("MINIKUBE_DRIVER", "CONTAINER_RUNTIME"), "the lab and minikube must use one engine")


def node_image(s: Settings) -> Iterator[Mistake]:
    if builds_node_image(s) and s.kubernetes_version != BUILT_KUBERNETES:
        yield Mistake(("IMAGE_OS", "KUBERNETES_VERSION"), f"the image that devenv builds has {BUILT_KUBERNETES}")
    if builds_node_image(s) and s.image_name != BUILT_IMAGE:
        yield Mistake(("IMAGE_OS", "IMAGE_NAME"), "an image of your own needs IMAGE_LOCATION too")
    if s.cni_provider == "devenv" and s.image_os != "debian":
        yield Mistake(("CNI_PROVIDER", "IMAGE_OS"), "only the image of IMAGE_OS=debian has that plugin")


def versions(s: Settings) -> Iterator[Mistake]:
    if s.devenv_controllers not in ("auto", "all") or not (series := trains.series_of(capi := capi_of(s))):
        return
    if series < trains.OLDEST:
        name = "CAPIRELEASE" if s.capirelease else "CAPI_RELEASE_PREFIX"
        yield Mistake((name,), "CAPM3 needs the API v1beta2, which Cluster API has from v1.11")
    elif supported := trains.supported_kubernetes(s.pins, capi):
        (first, last), wanted = supported, trains.series_of(s.kubernetes_version)
        if wanted and not first <= wanted <= last:
            allowed = "v{}.{} to v{}.{}".format(*first, *last)
            yield Mistake(("KUBERNETES_VERSION",), f"Cluster API {capi} supports Kubernetes {allowed}")


def ironic_overrides(s: Settings) -> Iterator[Mistake]:
    for variable, name in ironic_image.SETTING_OF.items():
        if (text := s.ironic_overrides.get(variable)) and text.lower() != str(getattr(s, name.lower())).lower():
            yield Mistake((variable, name), f"the lab would not find its Ironic; set only {name}")


def operator(s: Settings) -> Iterator[Mistake]:
    if not s.use_irso:
        return
    if not s.ironic_basic_auth:
        yield Mistake(("USE_IRSO", "IRONIC_BASIC_AUTH"), "the operator always requires credentials")
    if not re.fullmatch(r"[\w-]*", s.ironic_username or ""):
        yield Mistake(("USE_IRSO", "IRONIC_USERNAME"), "the operator allows only letters, digits, '-' and '_'")
    if EXISTING.in_use(s):
        yield Mistake(("USE_IRSO", "BOOTSTRAP_CLUSTER"), "that cluster's nodes are not on the provisioning network")
    if s.build_ipxe and s.ironic_use_mariadb:
        problem = "the operator would add the containers that serve iPXE to its database jobs, which then never end"
        yield Mistake(("USE_IRSO", "BUILD_IPXE", "IRONIC_USE_MARIADB"), problem)


def servers(s: Settings) -> Iterator[Mistake]:
    if not BAREMETAL.in_use(s):
        return
    if s.nodes_file is None:
        yield Mistake(("NODES_PLATFORM", "NODES_FILE"), "real servers must be listed in a file")
    elif s.nodes_file.is_relative_to(s.working_dir):
        yield Mistake(("NODES_FILE", "WORKING_DIR"), "keep the file outside the folder, which `down --purge` removes")
    if s.manage_pro_bridge and not s.pro_if:
        yield Mistake(("NODES_PLATFORM", "PRO_IF"), "name the interface that leads to the servers' provisioning NICs")
    if s.dhcp_ignore not in ("", UNKNOWN_HOSTS):
        yield Mistake(("NODES_PLATFORM", "DHCP_IGNORE"), "only the listed servers get a lease; DHCP_HOSTS adds others")


def paths(s: Settings) -> Iterator[Mistake]:
    # os.path says False where pathlib would raise, as under a folder that we may not read.
    is_file, is_folder = os.path.isfile, os.path.isdir
    if s.home.is_relative_to(s.working_dir) or is_file(s.working_dir):
        yield Mistake(("WORKING_DIR",), "allowed: a folder for the lab alone")
    for name in sorted(name for name in s.given if name.endswith("_BINARY") and EMBEDDED.in_use(s)):
        binary = getattr(s, name.lower())
        if not (is_file(binary) and os.access(binary, os.X_OK)):
            yield Mistake((name,), f"{binary} is not an executable file")
    for name, checkout in (("IRONIC_SOURCE", s.ironic_source), ("SUSHY_SOURCE", s.sushy_source)):
        if checkout and IRONIC_CHECKOUT.in_use(s) and not is_folder(checkout):
            yield Mistake((name,), f"{checkout} is not a folder")
    if s.devenv_ironic_config and not is_file(s.devenv_ironic_config):
        yield Mistake(("DEVENV_IRONIC_CONFIG",), f"{s.devenv_ironic_config} is not a file")
    if s.ssh_pub_key != Path(f"{s.ssh_key}.pub") and not is_file(s.ssh_pub_key):
        yield Mistake(("SSH_PUB_KEY",), f"{s.ssh_pub_key} is not a file")
