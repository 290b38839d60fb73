"""The controllers that a lab can run, and where each one is in its project."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from devenv.config import Settings
from devenv.errors import UsageError

# BMO has no flag for this folder, and looks for it under $TMPDIR.
CERTIFICATES = "tmp/k8s-webhook-server/serving-certs"
BMO_TUNING = (
    "BMO_CONCURRENCY",
    "PROVISIONING_LIMIT",
    "LIVE_ISO_FORCE_PERSISTENT_BOOT_DEVICE",
    "DIRECT_DEPLOY_FORCE_PERSISTENT_BOOT_DEVICE",
)


@dataclass(frozen=True)
class ClusterctlProvider:
    """A controller's names in clusterctl."""

    label: str
    name: str
    type: str


@dataclass(frozen=True)
class Controller:
    """`project` is the prefix of its settings. `folders` are where releases have kept its main package."""

    name: str
    project: str
    image_name: str
    asset: str
    folders: tuple[str, ...] = (".",)
    kustomization: str = "config/default"
    provider: ClusterctlProvider | None = None
    watches: tuple[str, ...] = ()  # The controllers whose kinds this controller needs from its start.

    @property
    def arguments_setting(self) -> str:
        return f"{self.name.upper()}_ARGS"

    def users_arguments(self, settings: Settings) -> list[str]:
        """They go last, where they beat the manifest's."""
        return shlex.split(getattr(settings, self.arguments_setting.lower(), None) or "")


BMO = Controller("bmo", "bmo", "baremetal-operator", "baremetal-operator.yaml", kustomization="config")
CAPI = Controller(
    "capi",
    "capi",
    "cluster-api-controller",
    "core-components.yaml",
    folders=("core", "."),
    provider=ClusterctlProvider("cluster-api", "cluster-api", "CoreProvider"),
)
CABPK = Controller(
    "cabpk",
    "capi",
    "kubeadm-bootstrap-controller",
    "bootstrap-components.yaml",
    folders=("bootstrap/kubeadm",),
    provider=ClusterctlProvider("bootstrap-kubeadm", "kubeadm", "BootstrapProvider"),
    watches=("capi",),
)
KCP = Controller(
    "kcp",
    "capi",
    "kubeadm-control-plane-controller",
    "control-plane-components.yaml",
    folders=("controlplane/kubeadm",),
    provider=ClusterctlProvider("control-plane-kubeadm", "kubeadm", "ControlPlaneProvider"),
    watches=("capi", "cabpk"),
)
CAPM3 = Controller(
    "capm3",
    "capm3",
    "cluster-api-provider-metal3",
    "infrastructure-components.yaml",
    provider=ClusterctlProvider("infrastructure-metal3", "metal3", "InfrastructureProvider"),
    watches=("bmo", "capi", "ipam"),
)
IPAM = Controller(
    "ipam",
    "ipam",
    "ip-address-manager",
    "ipam-components.yaml",
    provider=ClusterctlProvider("ipam-metal3", "metal3", "IPAMProvider"),
    watches=("capi",),
)
IRSO = Controller("irso", "irso", "ironic-standalone-operator", "install.yaml")

ALL = (BMO, CAPI, CABPK, KCP, CAPM3, IPAM)
BY_CHOICE = {"none": (), "bmo": (BMO,), "all": ALL, "auto": ALL}


@dataclass(frozen=True)
class Ports:
    """Those of a controller that runs as a process."""

    webhook: int
    health: int
    metrics: int

    @classmethod
    def of(cls, controller: Controller) -> "Ports":
        index = ALL.index(controller)
        return cls(9450 + index, 9460 + index, 9470 + index)


def what_runs(controllers: Iterable[Controller]) -> str:
    """Why a setting of any other controller has no effect. It is the same for all, so that one warning can say it."""
    names = ", ".join(controller.name for controller in controllers)
    return f"the lab runs only {names}" if names else "the lab runs no controllers"


def named(name: str, among: tuple[Controller, ...]) -> Controller:
    for controller in among:
        if controller.name == name.lower():
            return controller
    names = ", ".join(controller.name for controller in among)
    raise UsageError(f"the lab has no controller named {name}", hint=f"It has {names}.")
