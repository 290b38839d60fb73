"""Settings that another setting leaves with nothing to do. Those of a whole feature are declared with that feature."""

from collections.abc import Callable

from devenv.config.features import EMBEDDED, FAKE, FAKE_IPA, VMS
from devenv.config.settings import Settings

Rule = tuple[str, Callable[[Settings], object], str]


def _beaten(names: str, stronger: str) -> Rule:
    return names, lambda s: stronger in s.given, f"{stronger} is set too"


def _needs(names: str, switch: str) -> Rule:
    return names, lambda s: not getattr(s, switch.lower()), f"{switch} is false"


def _no_node_has(s: Settings, field: str, value: object) -> bool:
    return value not in (getattr(s, field), *(own.get(field) for own in s.node_overrides.values()))


# The settings, when they are idle, and why.
_RULES: list[Rule] = [
    ("IPA_DOWNLOADER_IMAGE CACHEURL", lambda _: True, "devenv fetches the agent itself, from IPA_BASEURI"),
    _needs("IRONIC_USERNAME IRONIC_PASSWORD", "IRONIC_BASIC_AUTH"),
    _needs("IRONIC_CAKEY_FILE IRONIC_CERT_FILE IRONIC_KEY_FILE", "IRONIC_TLS_SETUP"),
    _needs("IPXE_CACERT_FILE IPXE_CAKEY_FILE IPXE_CERT_FILE IPXE_KEY_FILE", "IPXE_ENABLE_TLS"),
    _needs("MARIADB_IMAGE MARIADB_TAG", "IRONIC_USE_MARIADB"),
    _needs("LOCAL_IPA_PATH", "USE_LOCAL_IPA"),
    _beaten("MARIADB_TAG", "MARIADB_IMAGE"),
    _beaten("IRSO_TAG", "IRSO_IMAGE"),
    _beaten("KIND_NODE_IMAGE_VERSION", "KIND_NODE_IMAGE"),
    _beaten("BMORELEASEBRANCH", "BMOBRANCH"),
    _beaten("IRSORELEASE", "IRSOBRANCH"),
    _beaten("IRONIC_VERSION", "IRONIC_SOURCE"),
    _beaten("CALICO_VERSION CILIUM_VERSION", "DEVENV_CNI_SOURCE"),
    ("CALICO_VERSION", lambda s: s.cni_provider != "calico", "CNI_PROVIDER is not calico"),
    ("CILIUM_VERSION", lambda s: s.cni_provider != "cilium", "CNI_PROVIDER is not cilium"),
    ("DEVENV_CNI_SOURCE", lambda s: s.cni_provider in ("devenv", "none"), "CNI_PROVIDER needs no manifest"),
    ("MINIKUBE_BASE_IMAGE", lambda s: s.minikube_driver == "kvm2", "MINIKUBE_DRIVER is kvm2"),
    ("VBMC_IMAGE", lambda s: not VMS.in_use(s), "the lab has no VMs"),
    ("SUSHY_TOOLS_IMAGE", lambda s: not (VMS.in_use(s) or FAKE_IPA.in_use(s)), "the lab runs no sushy-tools"),
    ("DHCP_HOSTS DHCP_IGNORE", lambda s: EMBEDDED.in_use(s) and FAKE.in_use(s), "fake nodes need no DHCP server"),
    ("FKAS_BINARY FKAS_RECONCILER_BINARY", lambda s: not EMBEDDED.in_use(s), "a host lab runs FKAS_IMAGE"),
    ("VM_SCSI_MODEL", lambda s: _no_node_has(s, "vm_disk_bus", "scsi"), "no node has VM_DISK_BUS=scsi"),
    (
        "VM_EXTRADISKS_FILE_SYSTEM VM_EXTRADISKS_MOUNT_DIR",
        lambda s: _no_node_has(s, "vm_extradisks", True),
        "no node has VM_EXTRADISKS",
    ),
    (
        "IRONIC_IMAGE_PATH IRONIC_IMAGE_REPO IRONIC_IMAGE_BRANCH IRONIC_IMAGE_COMMIT",
        lambda s: "IRONIC" not in s.local_images,
        "BUILD_IRONIC_IMAGE_LOCALLY is false",
    ),
]


def why_idle(name: str, settings: Settings) -> str:
    return next((reason for names, is_idle, reason in _RULES if name in names.split() and is_idle(settings)), "")
