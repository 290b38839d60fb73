"""`provision cluster`: from the settings to machines that run."""

import base64
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path

from devenv.backends.files import SECRET, File
from devenv.backends.kube import KubernetesError, Object, name_of
from devenv.engine.steps import Confirm, Step, Work
from devenv.engine.waiting import NotYetError, wait_for
from devenv.errors import UsageError
from devenv.model.workload import Endpoint, Workload
from devenv.model.workload_network import usual_nic_names
from devenv.phases import folder, sites
from devenv.phases.controllers.arrival import hosts_of
from devenv.phases.controllers.eviction import status_of
from devenv.phases.credentials import ssh_keys
from devenv.phases.direct import A_DAY
from devenv.phases.manifests import LAB_LABEL
from devenv.phases.provision import cni, fkas, images, refusals
from devenv.phases.provision.machines import Machines
from devenv.phases.provision.opening import key_warnings
from devenv.phases.site import Site


def kubeconfig_of(site: Site, cluster: str) -> Path:
    return site.layout.root / f"kubeconfig-{cluster}.yaml"


class ClusterProvisioning:
    """With `fake_api`, which fake nodes imply, the hosts get the test image, and FKAS plays their Kubernetes."""

    def __init__(self, site: Site, *, fake_api: bool = False) -> None:
        self._site = site
        self._name = site.settings.cluster_name
        is_fake = fake_api or site.settings.nodes_platform == "fake"
        self._fkas = fkas.fkas_of(site) if is_fake else None
        self._image = images.BuiltInImage(site) if is_fake else images.NodeImage(site)
        self.kubeconfig = kubeconfig_of(site, self._name)

    def objects(self) -> list[Object]:
        site, settings = self._site, self._site.settings
        real_endpoint = Endpoint(str(settings.cluster_apiendpoint_ip), settings.cluster_apiendpoint_port)
        endpoint = self._fkas.endpoint if self._fkas else real_endpoint
        labels = {LAB_LABEL: site.label}
        return Workload(site.lab, self._image.served, endpoint, self._nics, ssh_keys(settings), labels).objects()

    def warnings(self) -> Iterator[str]:
        yield from key_warnings(self._site)
        if self._site.settings.devenv_isolated and not self._fkas:
            yield "the lab is isolated, so its machines can pull no container image"

    def steps(self) -> list[Step]:
        """Raises for what is known to go wrong."""
        site = self._site
        if not self._fkas:
            refusals.unfit_for_kubeadm(site)
        refusals.impossible_counts(site)
        refusals.lab_cannot_take(site, self.objects())
        self._image.refuse()
        machines = Machines(site, self._name)
        steps = [
            *self._image.steps(),
            Step("manifests", "launch", self._manifests, (images.STEP, fkas.STEP, cni.FETCHED)),
            Step("kubeconfig", "launch", self._kubeconfig, ("manifests",), A_DAY),
            Step("machines", "launch", partial(_confirmed, machines.wait_until_running), ("manifests",), A_DAY),
        ]
        if self._fkas:
            self._fkas.refuse()
            return [*self._fkas.steps(), *steps]
        plugin = cni.Cni(site)
        return [
            *plugin.steps(),
            *steps,
            Step("cni", "launch", partial(plugin.installed, self.kubeconfig), ("kubeconfig", "machines"), A_DAY),
            Step("nodes", "launch", partial(_confirmed, machines.wait_until_ready), ("cni",), A_DAY),
        ]

    @cached_property
    def _nics(self) -> dict[str, str]:
        """As the first inspected host calls them. CAPM3 only uses the names to look up each host's MACs."""
        site, names = self._site, usual_nic_names(self._site.lab)
        try:
            found = hosts_of(site) if sites.is_up(site.ledger) else {}
        except NotYetError:
            return names
        for node in site.lab.nodes:
            inspected = status_of(found.get(node.name, {})).get("hardware", {}).get("nics", [])
            # A VLAN's interface has the MAC of its parent, and a longer name.
            by_mac = {nic["mac"]: nic["name"] for nic in sorted(inspected, key=lambda nic: -len(nic["name"]))}
            if by_mac:
                return names | {n.network: by_mac[n.mac] for n in node.nics if n.network in names and n.mac in by_mac}
        return names

    def _manifests(self) -> Work:
        kubernetes, objects = self._site.kubernetes, self.objects()
        changes = list(kubernetes.applied(objects))
        changed = {change.resource for change in changes}
        yield from (Confirm(partial(self._try_out, item)) for item in objects if name_of(item) in changed)
        yield from changes

    def _try_out(self, item: Object) -> None:
        """So that the webhooks' objections come before any change."""
        try:
            self._site.kubernetes.apply(item, dry_run=True)
        except KubernetesError as error:
            if error.status >= 500:
                raise
            hint = "Nothing was applied. What a cluster cannot change needs `devenv deprovision cluster` first."
            raise UsageError(error.message, hint=hint) from error

    def _kubeconfig(self) -> Work:
        site = self._site
        fetch = partial(site.kubernetes.get, "v1", "Secret", f"{self._name}-kubeconfig", site.settings.namespace)
        secret = wait_for("the cluster's kubeconfig", fetch, timeout=900, interval=1)
        yield Confirm(partial(site.ledger.claim, folder.PATH, self.kubeconfig))
        yield from File(self.kubeconfig, base64.b64decode(secret["data"]["value"]).decode(), SECRET).changes()


def _confirmed(wait: Callable[[], object]) -> Work:
    yield Confirm(wait)
