"""`provision cluster`: from the settings to machines that run."""

import base64
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial

from devenv.backends.kube import KubernetesError, Object, key_of, name_of
from devenv.core import Assembly, OnLab, facts, kinds
from devenv.engine import A_DAY, Record, Step, Wait, Work, only, wait_for
from devenv.errors import UsageError
from devenv.model.workload import Endpoint
from devenv.workload import cni, fkas, images, validation
from devenv.workload.fkas_choice import fkas_of
from devenv.workload.free_hosts import forgetting_lost_data
from devenv.workload.machines import Machines
from devenv.workload.manifests import Manifests
from devenv.workload.request import Wish
from devenv.workload.rollout import Rollout
from devenv.workload.template import machine_count

# Takes the lab's lock again, and gives the lab as it is by then.
Locking = Callable[[], AbstractContextManager[Assembly]]


class ClusterProvisioning(OnLab):
    """With `fake_api`, which fake nodes imply, the hosts get the test image, and FKAS plays their Kubernetes."""

    def __init__(self, assembly: Assembly, wish: Wish, variables: Mapping[str, str]) -> None:
        super().__init__(assembly)
        self._wish, self.cluster = wish, wish.cluster
        server, stem = fkas_of(assembly), wish.cluster.stem(self.settings)
        was_fake = wish.cluster in wish.clusters.live and server.serves(wish.clusters.live[wish.cluster])
        is_fake = wish.request.fake_api or was_fake or self.settings.nodes_platform == "fake"
        self._fkas = server if is_fake else None
        self._manifests = Manifests(assembly, wish, variables, is_fake)
        self._image: images.Image = images.BuiltInImage(assembly) if is_fake else images.NodeImage(assembly)
        if source := wish.options.get("image"):
            self._image = images.ClustersImage(assembly, stem, source)
        self._plugin = cni.Cni(assembly) if not is_fake and self.settings.cni_provider != "none" else None
        self.kubeconfig = self.layout.workload_kubeconfig(stem)

    def objects(self) -> list[Object]:
        real_endpoint = Endpoint(str(self.settings.cluster_apiendpoint_ip), self.settings.cluster_apiendpoint_port)
        endpoint = self._fkas.endpoint(self.cluster) if self._fkas else real_endpoint
        return self._manifests.objects(self._image.served, endpoint)

    def warnings(self) -> Iterator[str]:
        yield from validation.key_warnings(self.assembly)
        settings = self.settings
        has_all = settings.image_os == "debian" and settings.cni_provider in ("devenv", "none")
        if settings.devenv_isolated and not (self._fkas or has_all):
            yield "the lab is isolated, so its machines can pull no container image"
        if "IMAGE_NAME" in settings.given and isinstance(self._image, images.BuiltInImage):
            yield "IMAGE_NAME has no effect: with FKAS the hosts get the test image, unless you pass --image"

    def steps(self) -> list[Step]:
        """Those that change the lab. Raises for what is known to go wrong."""
        assembly = self.assembly
        if not self._fkas:
            validation.unfit_for_kubeadm(assembly)
        if self._manifests.are_ours:
            validation.impossible_counts(assembly, self._manifests.pools(), is_shared=not self._fkas)
        self._image.validate()
        validation.lab_cannot_take(assembly, self._wish, self.objects)
        if self._fkas:
            self._fkas.validate(self.cluster)
        self._machines = Machines(assembly, self.cluster)
        return [
            *(self._fkas.steps(self.cluster) if self._fkas else ()),
            *(self._plugin.steps() if self._plugin else ()),
            *self._image.steps(),
            Step("manifests", "launch", self._apply, (images.STEP,), after=(fkas.STEP, cni.FETCHED)),
        ]

    def waiting_steps(self, locking: Locking) -> list[Step]:
        """Those that follow, for which the lab need not be locked."""
        machines, rollout = self._machines, Rollout(self.kubernetes, self.cluster, self._applied)
        steps = [
            Step("kubeconfig", "launch", partial(self._kubeconfig, locking), (), A_DAY),
            Step("machines", "launch", only(Wait(machines.wait_until_running, rollout)), (), A_DAY),
        ]
        if not self._plugin:
            return steps
        install = partial(self._plugin.ensure_installed, self.kubeconfig)
        return [
            *steps,
            Step("cni", "launch", install, ("kubeconfig", "machines"), A_DAY),
            Step("nodes", "launch", only(Wait(machines.wait_until_ready, rollout)), ("cni",), A_DAY),
        ]

    def _apply(self) -> Work:
        self._applied: Sequence[Object] = self.objects()
        objects = self._manifests.with_earlier_setup(self._applied)
        changes = list(self.kubernetes.ensure_applied(objects))
        changed = {change.resource for change in changes}
        yield from (Wait(self._try_out, item) for item in objects if name_of(item) in changed)
        record = facts.OwnCluster(number=self._wish.number, options=self._wish.options)
        record |= {"machines": machine_count(self._applied), "objects": [[*key_of(item)] for item in self._applied]}
        yield Record(self._wish.clusters.remember, self.cluster, record)
        if not self._manifests.are_ours:
            yield forgetting_lost_data(self.kubernetes, self.cluster.namespace)
        yield from changes
        if self._fkas:
            yield Record(self._fkas.mark_used, self.cluster)

    def _try_out(self, item: Object) -> None:
        """So that the webhooks' objections come before any change."""
        try:
            self.kubernetes.apply(item, dry_run=True)
        except KubernetesError as error:
            # Kubernetes answers 500 for a field that the schema lacks.
            if error.status >= 500 and "typed patch" not in error.message:
                raise
            hint = "Nothing was applied."
            if "ClusterTopology" in error.message:
                hint += " Set CLUSTER_TOPOLOGY=true, and run `devenv up`."
            elif self.cluster in self._wish.clusters.live:
                removal = self.cluster.command("deprovision", self.settings)
                hint += f" What a cluster cannot change needs `{removal}` first."
            raise UsageError(error.message, hint=hint) from error

    def _kubeconfig(self, locking: Locking) -> Work:
        namespace, name = self.cluster
        fetch = partial(self.kubernetes.get, "v1", "Secret", f"{name}-kubeconfig", namespace)
        secret = wait_for("the cluster's kubeconfig", fetch, timeout=A_DAY, interval=0.5, backs_off_to=2)
        original = base64.b64decode(secret["data"]["value"]).decode()
        with locking() as lab:
            yield Record(lab.ledger.claim, kinds.PATH, self.kubeconfig)
            yield from lab.provider.ensure_workload_access(self.kubeconfig, original)
