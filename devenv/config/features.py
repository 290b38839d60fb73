"""What a lab can have, and which of those things exist.

A setting of a feature that is not built, or that this lab does not use, is refused or gets a notice.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from devenv.config.settings import Settings


@dataclass(frozen=True)
class Feature:
    name: str  # A plural that completes "applies only to ..." and "... are not supported".
    in_use: "Callable[[Settings], bool]" = lambda _: True
    built: bool = True
    needs_host_lab: bool = False
    blanks: bool = False  # Its settings are None in a lab that does not use it.


def _cluster(name: str, *, built: bool) -> Feature:
    return Feature(f"{name} labs", lambda s: s.bootstrap_cluster == name, built)


EMBEDDED = _cluster("embedded", built=True)
KIND = _cluster("kind", built=True)
MINIKUBE = _cluster("minikube", built=False)
TILT = _cluster("tilt", built=False)
EXISTING = _cluster("existing", built=False)
HOST_LAB = Feature("host labs", lambda s: s.bootstrap_cluster != "embedded", built=True, needs_host_lab=True)

VMS = Feature("labs of VMs", lambda s: s.nodes_platform == "libvirt", built=True)
FAKE = Feature("fake nodes", lambda s: s.nodes_platform == "fake", built=True)
FAKE_IPA = Feature("fake-IPA containers", lambda s: FAKE.in_use(s) and HOST_LAB.in_use(s), built=False)
BAREMETAL = Feature("real servers", lambda s: s.nodes_platform == "baremetal", built=False, needs_host_lab=True)

IRSO = Feature("labs with the Ironic Standalone Operator", lambda s: s.use_irso, built=False, needs_host_lab=True)
IPXE = Feature("iPXE builds", built=False)
WORKLOAD = Feature("workload clusters", built=True)
NAT_PROVISIONING = Feature(
    "provisioning networks behind NAT", lambda s: s.enable_nated_provisioning_network, built=False, needs_host_lab=True
)

UPSTREAM_AGENT = Feature("labs that boot upstream's agent", lambda s: s.devenv_agent != "small" and not FAKE.in_use(s))
IRONIC_CHECKOUT = Feature("embedded labs and IRONIC_FROM_SOURCE", lambda s: EMBEDDED.in_use(s) or s.ironic_from_source)
IPV4 = Feature("labs with IP_STACK v4 or v4v6", lambda s: s.ip_stack != "v6", blanks=True)
IPV6 = Feature("labs with IP_STACK v6 or v4v6", lambda s: s.ip_stack != "v4", blanks=True)

CLUSTERS = {"embedded": EMBEDDED, "kind": KIND, "minikube": MINIKUBE, "tilt": TILT, "existing": EXISTING}
PLATFORMS = {"libvirt": VMS, "fake": FAKE, "baremetal": BAREMETAL}
