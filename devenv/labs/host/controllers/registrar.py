"""A host lab whose hosts the Bare Metal Operator drives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from devenv.backends import git
from devenv.backends.kube import by_name
from devenv.backends.services import Services
from devenv.backends.tools import Tool
from devenv.components import prepare
from devenv.components.controllers import diagnostics, expansion, neighbours
from devenv.components.controllers.sources import Source
from devenv.components.enrollment.via_bmo import ViaBmo
from devenv.core import Check, Restart, Steps, Transport, facts
from devenv.core.parts import FetchedLog
from devenv.documents import ControllerStatus
from devenv.engine import NotYetError, Record, Step, Wait, Work, graph, last_lines, planned
from devenv.errors import DevenvError, UsageError
from devenv.labs.host.catalog import ImageCatalog
from devenv.labs.host.clusters.base import Cluster
from devenv.labs.host.controllers.cert_manager import CertManager
from devenv.labs.host.controllers.local import LocalProcess
from devenv.labs.host.controllers.operator import Operator
from devenv.labs.host.controllers.pod import Pod
from devenv.labs.host.controllers.providers import Providers
from devenv.labs.host.controllers.rollout import Rollout
from devenv.labs.host.part import HostPart, Image
from devenv.model.controllers import BMO, Ports, named
from devenv.model.controllers_manifest import CRD, Manifest

SECONDS_TO_INSTALL = 1800
CRDS = {
    "bmo": ["baremetalhosts.metal3.io"],
    "capi": [f"{kind}.cluster.x-k8s.io" for kind in ("clusters", "machines", "machinesets", "machinedeployments")],
    "cabpk": [f"{kind}.bootstrap.cluster.x-k8s.io" for kind in ("kubeadmconfigs", "kubeadmconfigtemplates")],
}


@dataclass
class PodControllers(ViaBmo, HostPart):
    transport: Transport
    services: Services
    cluster: Cluster
    catalog: ImageCatalog
    cert_manager: CertManager

    def __post_init__(self) -> None:
        super().__post_init__()
        context = self.context
        self._pods = {controller: Pod(context, self.catalog, controller) for controller in self.lab.controllers}
        process_of = partial(LocalProcess, context, self.transport, self.services, self.kubernetes)
        self._processes = {pod: process_of(pod) for pod in self._pods.values()}
        self._local = [pod for pod in self._pods.values() if pod.runs_locally]
        self._operator = Operator(context, self.cluster, self._pods[BMO])
        self._provided = [pod for pod in self._pods.values() if pod.controller.provider]
        self._providers = Providers(context, self.cluster, self._provided, self.cert_manager)

    def tools(self) -> Iterator[Tool]:
        if self._provided:
            yield self._providers.program

    def steps_that_get_bmo(self) -> tuple[str, ...]:
        """An existing cluster pulls the image by itself, and only once BMO is deployed."""
        bmo = self._pods[BMO]
        return bmo.step, "bmo-build" if bmo.runs_locally else Steps.POD_MIRROR

    def images(self) -> Iterator[Image]:
        yield from (pod.image for pod in self._pods.values() if pod.image.build or not pod.runs_locally)

    def steps(self) -> Iterator[Step]:
        yield from super().steps()
        yield from (pod.fetching() for pod in self._pods.values())
        needs = Steps.CLUSTER, Steps.POD_MIRROR, Steps.FIREWALL, Steps.TOOLS, Steps.CERT_MANAGER_MANIFEST
        after = (Steps.TARGET,)
        if self._provided:
            yield prepare.cache_step("clusterctl", [self._providers.program.artifact], needs=())
            inputs = (*needs, "clusterctl", *(pod.step for pod in self._provided))
            yield Step("providers", "launch", self._providers.ensure_installed, inputs, SECONDS_TO_INSTALL, after)
            yield Step("clusterctl.yaml", "launch", self._providers.ensure_in_users_config, inputs)
        inputs = (*needs, Steps.UNENROLL, self._pods[BMO].step)
        yield Step("operator", "launch", self._operator.ensure_applied, inputs, SECONDS_TO_INSTALL, after)
        account = partial(self.cluster.kubernetes.ensure_applied, diagnostics.account())
        yield Step(diagnostics.STEP, "launch", account, ("operator",))
        for pod in self._local:
            yield Step(f"{pod.name}-build", "prepare", self._processes[pod].program.ensure_fetched, (pod.step,), 3600)
        for pod in self._pods.values():
            installers = ("providers", "operator") if pod.controller.provider else ("operator",)
            inputs = (*installers, Steps.SUPERVISOR, *([f"{pod.name}-build"] if pod.runs_locally else []))
            yield Step(pod.name, "launch", partial(self._ensure_running, pod), inputs, SECONDS_TO_INSTALL)

    def ensure_no_operator(self) -> Work:
        """The providers can stay in a cluster that a pivot has left, but two operators must not share an Ironic."""
        if deployment := self._rollout(self._pods[BMO]).find():
            yield self.kubernetes.deletion(deployment)

    def has_processes(self) -> bool:
        return bool(self._local)

    def validate(self) -> None:
        super().validate()
        if self._local and self.context.pivot:
            setting = self._local[0].source.setting("{}_RUN_LOCAL")
            raise UsageError(f"a pivoted host lab cannot have {setting}", hint="Run `devenv repivot` first.")
        expansion.clusterctl_variables(self.settings)
        for pod in self._pods.values():
            pod.source.validate()
        for pod in self._local:
            self._processes[pod].program.validate()

    def warnings(self) -> Iterator[str]:
        warnings = [warning for pod in self._pods.values() for warning in pod.source.warnings()]
        for pod in self._pods.values():
            named = pod.source.given(pod.source.image_setting)
            if pod.source.kind == "clone" and named and not (pod.runs_locally or pod.image.build):
                warnings.append(f"the {pod.source.describe()} gives only the manifest, since {named[0]} is set")
            checkout, started_from = pod.source.checkout, self._record_of(pod).get("revision")
            if checkout and started_from and checkout.revision() != started_from:
                warnings.append(f"{pod.name}'s checkout has changed since it started: run `devenv reload {pod.name}`")
        yield from dict.fromkeys(warnings)

    def checks(self) -> Iterator[Check]:
        yield from super().checks()
        yield Check("the controllers' CRDs exist", self._crds_exist)
        for pod in self._pods.values():
            yield Check(f"{pod.name} runs, and only its newest version", partial(self._require_running, pod))

    def controllers(self) -> list[ControllerStatus]:
        def summary(pod: Pod) -> ControllerStatus:
            record = {"source": "", "version": ""} | self._record_of(pod)
            try:
                running = self._require_running(pod)
            except DevenvError:
                running = False
            metrics = pprof = None
            if running and pod.runs_locally:  # The user's shell has no route to a pod.
                port, arguments = Ports.of(pod.controller).metrics, self.services.arguments_of(pod.name)
                metrics, pprof = diagnostics.addresses(pod.controller, port, arguments)
            source, version = record["source"], record["version"]
            return ControllerStatus(
                name=pod.name, running=running, source=source, version=version, metrics=metrics, pprof=pprof
            )

        return list(map(summary, self._pods.values()))

    def logs(self) -> dict[str, FetchedLog]:
        pods = [pod for pod in self._pods.values() if not pod.runs_locally and self._record_of(pod)]
        return {pod.name: self._rollout(pod).log for pod in pods}

    def restarts(self) -> dict[str, Restart]:
        pods = [pod for pod in self._pods.values() if not pod.runs_locally and self._record_of(pod)]
        return {pod.name: Restart(self._rollout(pod).restart) for pod in pods}

    def operator_log(self) -> str:
        pod = self._pods[BMO]
        return last_lines(self.services.log(pod.name), 300) if pod.runs_locally else self._rollout(pod).log(300)

    def revision(self, name: str) -> str:
        source = Source(self.context, named(name, self.lab.controllers))
        return f"{source.checkout_revision} {source.checkout and neighbours.revision(source.checkout.folder)}"

    def reload(self, name: str, steps: Sequence[Step], *, stop: bool) -> list[Step]:
        pod = self._pods[named(name, self.lab.controllers)]
        if stop and pod.runs_locally:
            return [Step(pod.name, "launch", partial(self._processes[pod].ensure_handed_over, self._manifest(pod)))]
        if stop or not (pod.runs_locally or pod.image.build):
            ways = ["{}_RUN_LOCAL"] if stop else ["BUILD_{}_LOCALLY", "{}_RUN_LOCAL"]
            raise UsageError(
                f"{pod.name} runs as a pod{'' if stop else ' from a published image'}",
                hint=f"Set {' or '.join(f'{pod.source.setting(way)}=true' for way in ways)}, and run `devenv up`.",
            )
        installer = "providers" if pod.controller.provider else "operator"
        renewed = {f"{pod.name}-build": self._processes[pod].program.ensure_renewed}
        wanted = {pod.step, pod.image.step, Steps.POD_MIRROR, *renewed, installer, "clusterctl.yaml", pod.name}
        steps = graph.part_of(steps, lambda step: step.name in wanted)
        return [replace(step, work=renewed.get(step.name, step.work)) for step in steps]

    def _record_of(self, pod: Pod) -> dict[str, str]:
        """Empty if the lab has never run the controller."""
        return self.ledger.get(facts.CONTROLLER.of(pod.name))

    def _manifest(self, pod: Pod) -> Manifest:
        return self._operator.manifest if pod.controller is BMO else pod.manifest

    def _rollout(self, pod: Pod) -> Rollout:
        if not (record := self._record_of(pod)):
            raise NotYetError(f"{pod.name} is not installed")
        return Rollout(self.kubernetes, record["namespace"], record["deployment"])

    def _require_running(self, pod: Pod) -> bool:
        if pod.runs_locally and not self.services.is_running(pod.name):
            raise NotYetError(f"the process of {pod.name} does not run")
        if not pod.runs_locally and not (self._rollout(pod).find() or {}).get("spec", {}).get("replicas", 1):
            raise NotYetError(f"{pod.name} is scaled to 0")
        return self._rollout(pod).is_complete()

    def _ensure_running(self, pod: Pod) -> Work:
        if not pod.parsed.is_fetched:
            yield planned(f"controller {pod.name}")
            return
        manifest, process = self._manifest(pod), self._processes[pod]
        rollout = Rollout.of(self.kubernetes, manifest)
        yield Record(self._record, pod, rollout)
        yield from process.ensure_running(manifest) if pod.runs_locally else process.ensure_removed(manifest)
        minutes = self.settings.bmo_rollout_wait if pod.controller is BMO else 10
        yield Wait(lambda: rollout.wait("" if pod.runs_locally else pod.reference, timeout=60 * minutes))
        if pod.controller is BMO:
            yield Wait(self._operator.wait_for_webhook)

    def _record(self, pod: Pod, rollout: Rollout) -> None:
        pod.source.record()
        checkout = pod.source.checkout
        code = git.short_name(checkout.commit, dirty=checkout.is_dirty) if checkout else pod.source.version
        digest = pod.reference.partition("@sha256:")[2][:12]
        record = {
            "namespace": rollout.namespace,
            "deployment": rollout.name,
            "source": pod.source.describe(),
            "revision": pod.source.checkout_revision,
            "version": f"{code} ({'process' if pod.runs_locally else f'image {digest}'})".strip(),
        }
        self.ledger.set(facts.CONTROLLER.of(pod.name), record)
        self.ledger.set(facts.HAD_CONTROLLERS, True)

    def _crds_exist(self) -> None:
        found = by_name(self.kubernetes.present("apiextensions.k8s.io/v1", CRD))
        if missing := [crd for c in self.lab.controllers for crd in CRDS.get(c.name, []) if crd not in found]:
            raise NotYetError(f"there is no {', '.join(missing)}")
