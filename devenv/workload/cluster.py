"""`provision cluster`: from the settings to machines that run."""

import base64
from collections.abc import Iterator
from functools import partial

from devenv.backends.kube import KubernetesError, Object, name_of, status_of
from devenv.components.enrollment.placement import LAB_LABEL
from devenv.core import Assembly, OnLab, facts, kinds
from devenv.core.credentials import ssh_keys
from devenv.engine import A_DAY, NotYetError, Record, Step, Wait, Work, only, scope, wait_for
from devenv.errors import UsageError
from devenv.labs.embedded.provider import EmbeddedProvider
from devenv.model.workload import Endpoint, Workload
from devenv.model.workload_guest import REPORT
from devenv.model.workload_network import usual_nic_names
from devenv.workload import cni, fkas, images, validation
from devenv.workload.fkas_pod import FkasPod
from devenv.workload.fkas_processes import FkasProcesses
from devenv.workload.machines import Machines

OF_THE_SETUP = "KubeadmConfigTemplate", "Metal3DataTemplate"


def fkas_of(assembly: Assembly) -> fkas.Fkas:
    if isinstance(assembly.provider, EmbeddedProvider):
        return FkasProcesses(assembly, assembly.provider.management)
    return FkasPod(assembly)


def nic_names(assembly: Assembly) -> dict[str, str]:
    """As the first inspected host calls them. CAPM3 only uses the names to look up each host's MACs."""
    names = usual_nic_names(assembly.lab)
    try:
        found = assembly.registrar.hosts() if facts.is_up(assembly.ledger) else {}
    except NotYetError:
        return names
    for node in assembly.lab.nodes:
        inspected = status_of(found.get(node.name, {})).get("hardware", {}).get("nics", [])
        # A VLAN's interface has the MAC of its parent, and a longer name.
        by_mac = {nic["mac"]: nic["name"] for nic in sorted(inspected, key=lambda nic: -len(nic["name"]))}
        if by_mac:
            return names | {n.network: by_mac[n.mac] for n in node.nics if n.network in names and n.mac in by_mac}
    return names


class ClusterProvisioning(OnLab):
    """With `fake_api`, which fake nodes imply, the hosts get the test image, and FKAS plays their Kubernetes."""

    def __init__(self, assembly: Assembly, *, fake_api: bool = False) -> None:
        super().__init__(assembly)
        self._name = assembly.settings.cluster_name
        is_fake = fake_api or assembly.settings.nodes_platform == "fake"
        self._fkas = fkas_of(assembly) if is_fake else None
        self._image = images.BuiltInImage(assembly) if is_fake else images.NodeImage(assembly)
        self.kubeconfig = self.layout.workload_kubeconfig(self._name)

    def objects(self) -> list[Object]:
        assembly, settings = self.assembly, self.settings
        real_endpoint = Endpoint(str(settings.cluster_apiendpoint_ip), settings.cluster_apiendpoint_port)
        endpoint = self._fkas.endpoint if self._fkas else real_endpoint
        labels = {LAB_LABEL: assembly.context.label}
        return Workload(
            assembly.lab, self._image.served, endpoint, nic_names(assembly), ssh_keys(settings), labels
        ).objects()

    def warnings(self) -> Iterator[str]:
        yield from validation.key_warnings(self.assembly)
        settings = self.settings
        has_all = settings.image_os == "debian" and settings.cni_provider in ("devenv", "none")
        if settings.devenv_isolated and not (self._fkas or has_all):
            yield "the lab is isolated, so its machines can pull no container image"

    def steps(self) -> list[Step]:
        """Raises for what is known to go wrong."""
        assembly = self.assembly
        if not self._fkas:
            validation.unfit_for_kubeadm(assembly)
        validation.impossible_counts(assembly)
        validation.lab_cannot_take(assembly, self.objects())
        self._image.validate()
        machines, wants_plugin = Machines(assembly, self._name), self.settings.cni_provider != "none"
        steps = [
            *self._image.steps(),
            Step("manifests", "launch", self._manifests, (images.STEP,), after=(fkas.STEP, cni.FETCHED)),
            Step("kubeconfig", "launch", self._kubeconfig, ("manifests",), A_DAY),
            Step("machines", "launch", only(Wait(machines.wait_until_running)), ("manifests",), A_DAY),
        ]
        if self._fkas:
            self._fkas.validate()
            return [*self._fkas.steps(), *steps]
        if not wants_plugin:
            return steps
        plugin = cni.Cni(assembly)
        return [
            *plugin.steps(),
            *steps,
            Step("cni", "launch", partial(plugin.ensure_installed, self.kubeconfig), ("kubeconfig", "machines"), A_DAY),
            Step("nodes", "launch", only(Wait(machines.wait_until_ready)), ("cni",), A_DAY),
        ]

    def _manifests(self) -> Work:
        kubernetes, objects = self.kubernetes, self._with_earlier_setup(self.objects())
        changes = list(kubernetes.ensure_applied(objects))
        changed = {change.resource for change in changes}
        yield from (Wait(self._try_out, item) for item in objects if name_of(item) in changed)
        yield from changes

    def _with_earlier_setup(self, objects: list[Object]) -> list[Object]:
        """A cluster that release 9fcde1f made keeps its machines' setup, since a new one would replace the machines."""
        wanted = next(item for item in objects if item["kind"] == "KubeadmControlPlane")
        setup = (self.kubernetes.current(wanted) or wanted)["spec"]["kubeadmConfigSpec"]
        if not any(file["path"].endswith(REPORT) for file in setup.get("files", [])):
            scope.notice("an earlier devenv made the cluster, so its Machines keep their user, keys, disks and scripts")
            wanted["spec"]["kubeadmConfigSpec"] = setup
            return [item for item in objects if item["kind"] not in OF_THE_SETUP or not self.kubernetes.current(item)]
        return objects

    def _try_out(self, item: Object) -> None:
        """So that the webhooks' objections come before any change."""
        try:
            self.kubernetes.apply(item, dry_run=True)
        except KubernetesError as error:
            if error.status >= 500:
                raise
            hint = "Nothing was applied. What a cluster cannot change needs `devenv deprovision cluster` first."
            raise UsageError(error.message, hint=hint) from error

    def _kubeconfig(self) -> Work:
        fetch = partial(self.kubernetes.get, "v1", "Secret", f"{self._name}-kubeconfig", self.settings.namespace)
        secret = wait_for("the cluster's kubeconfig", fetch, timeout=900, interval=0.5)
        yield Record(self.ledger.claim, kinds.PATH, self.kubeconfig)
        original = base64.b64decode(secret["data"]["value"]).decode()
        yield from self.assembly.provider.ensure_workload_access(self.kubeconfig, original)
