"""What a lab can have. A setting of a feature that this lab does not use is refused or gets a notice."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# The settings while their defaults are worked out. `Settings` is made of the areas, which therefore cannot import it.
# A test checks that every name read from a draft is a setting.
Draft = Any


@dataclass(frozen=True)
class Feature:
    name: str  # A plural that completes "applies only to ...".
    in_use: Callable[[Draft], bool] = lambda _: True
    needs_host_lab: bool = False
    blanks: bool = False  # Its settings are None in a lab that does not use it.


def _clusters(*names: str) -> Feature:
    return Feature(f"{' and '.join(names)} labs", lambda s: s.bootstrap_cluster in names)


ANY_LAB = Feature("labs")
EMBEDDED = _clusters("embedded")
KIND = _clusters("kind", "tilt")
MINIKUBE = _clusters("minikube")
EXISTING = Feature("labs on an existing cluster", lambda s: s.bootstrap_cluster == "existing")
HOST_LAB = Feature("host labs", lambda s: s.bootstrap_cluster != "embedded", needs_host_lab=True)
VMS = Feature("labs of VMs", lambda s: s.nodes_platform == "libvirt")
FAKE = Feature("fake nodes", lambda s: s.nodes_platform == "fake")
BAREMETAL = Feature("real servers", lambda s: s.nodes_platform == "baremetal", needs_host_lab=True)
MADE_NODES = Feature("VMs and fake nodes", lambda s: not BAREMETAL.in_use(s))
FAKE_IPA = Feature(
    "fake nodes in a host lab with FAKE_IPA_IMAGE",
    lambda s: FAKE.in_use(s) and HOST_LAB.in_use(s) and bool(s.fake_ipa_image or "FAKE_IPA_LOCAL_IMAGE" in s.given),
)
IRSO = Feature("labs with the Ironic Standalone Operator", lambda s: s.use_irso, needs_host_lab=True)
IRONIC_POD = Feature("minikube labs and the Ironic Standalone Operator", lambda s: MINIKUBE.in_use(s) or s.use_irso)
IRONIC_CONTAINERS = Feature(
    "host labs without the Ironic Standalone Operator", lambda s: HOST_LAB.in_use(s) and not s.use_irso
)
IPXE = Feature("iPXE builds", lambda s: s.build_ipxe)
CONTAINERS = Feature("host labs and iPXE builds", lambda s: HOST_LAB.in_use(s) or s.build_ipxe)
WORKLOAD = Feature("workload clusters")
NAT_PROVISIONING = Feature(
    "provisioning networks behind NAT", lambda s: s.enable_nated_provisioning_network, needs_host_lab=True
)
UPSTREAM_AGENT = Feature("labs that boot upstream's agent", lambda s: s.devenv_agent != "small" and not FAKE.in_use(s))
IRONIC_CHECKOUT = Feature("embedded labs and IRONIC_FROM_SOURCE", lambda s: EMBEDDED.in_use(s) or s.ironic_from_source)
IPV4 = Feature("labs with IP_STACK v4 or v4v6", lambda s: s.ip_stack != "v6", blanks=True)
IPV6 = Feature("labs with IP_STACK v6 or v4v6", lambda s: s.ip_stack != "v4", blanks=True)

PLATFORMS = {"libvirt": VMS, "fake": FAKE, "baremetal": BAREMETAL}
