"""The objects of one workload cluster, from devenv's template or from the user's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from devenv.backends.kube import Object, status_of
from devenv.components.enrollment.placement import LAB_LABEL, Placement
from devenv.core import Assembly, OnLab, facts
from devenv.core.credentials import ssh_keys
from devenv.engine import scope
from devenv.model.workload import DiskImage, Endpoint, Workload
from devenv.model.workload_guest import REPORT
from devenv.model.workload_network import Pool, pools, usual_nic_names
from devenv.workload.request import Wish
from devenv.workload.template import Template, of_kind
from devenv.workload.upgrade import with_new_templates

OF_THE_SETUP = "KubeadmConfigTemplate", "Metal3DataTemplate"


def nic_names(assembly: Assembly) -> dict[str, str]:
    """As the first inspected host calls them. CAPM3 only uses the names to look up each host's MACs."""
    names = usual_nic_names(assembly.lab)
    found = Placement.in_reach(assembly.registrar).hosts if facts.is_up(assembly.ledger) else {}
    for node in assembly.lab.nodes:
        inspected = status_of(found.get(node.name, {})).get("hardware", {}).get("nics", [])
        # A VLAN's interface has the MAC of its parent, and a longer name.
        by_mac = {nic["mac"]: nic["name"] for nic in sorted(inspected, key=lambda nic: -len(nic["name"]))}
        if by_mac:
            return names | {n.network: by_mac[n.mac] for n in node.nics if n.network in names and n.mac in by_mac}
    return names


@dataclass(eq=False)
class Manifests(OnLab):
    """`variables` are the user's, for a template of their own. `is_fake` says that FKAS plays the cluster."""

    wish: Wish
    variables: Mapping[str, str]
    is_fake: bool

    @property
    def are_ours(self) -> bool:
        return "templates" not in self.wish.options

    def pools(self) -> list[Pool]:
        """No machine of a fake cluster ever takes its address, so such clusters need not share the range out."""
        if not (number := self.wish.number):
            return pools(self.lab)
        named = [replace(pool, owner=self.wish.cluster.name) for pool in pools(self.lab)]
        return named if self.is_fake else [pool.share(number) for pool in named]

    def objects(self, image: DiskImage, endpoint: Endpoint) -> list[Object]:
        assembly, wish, labels = self.assembly, self.wish, {LAB_LABEL: self.assembly.context.label}
        if self.are_ours:
            machines = image, endpoint, nic_names(assembly), ssh_keys(self.settings)
            objects = Workload(self.lab, wish.cluster.namespace, self.pools(), *machines, labels).objects()
        else:
            said = self.settings, wish.cluster, wish.options, self.variables
            objects = Template(*said, image, endpoint, labels, self.is_fake).objects()
        return with_new_templates(self.kubernetes, objects) if wish.clusters.live else objects

    def with_earlier_setup(self, objects: Sequence[Object]) -> Sequence[Object]:
        """A cluster that release 9fcde1f made keeps its machines' setup, since a new one would replace the machines."""
        for wanted in of_kind(objects, "KubeadmControlPlane") if self.are_ours else ():
            setup = (self.kubernetes.current(wanted) or wanted)["spec"]["kubeadmConfigSpec"]
            if not any(file["path"].endswith(REPORT) for file in setup.get("files", [])):
                scope.notice(
                    "an earlier devenv made the cluster, so its Machines keep their user, keys, disks and scripts"
                )
                wanted["spec"]["kubeadmConfigSpec"] = setup
                return [one for one in objects if one["kind"] not in OF_THE_SETUP or not self.kubernetes.current(one)]
        return objects
