"""A host lab whose hosts the Bare Metal Operator drives."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from devenv.backends.tools import Tool
from devenv.engine.steps import Confirm, Step, Work, planned
from devenv.engine.waiting import NotYetError, last_lines
from devenv.errors import DevenvError, UsageError
from devenv.model.controllers import BMO, Controller, named
from devenv.model.controllers_manifest import CRD, Manifest
from devenv.phases import prepare
from devenv.phases.controllers import expansion
from devenv.phases.controllers.operated import OperatedHosts
from devenv.phases.host.controllers.local import LocalProcess
from devenv.phases.host.controllers.operator import Operator
from devenv.phases.host.controllers.pod import Pod
from devenv.phases.host.controllers.providers import Providers
from devenv.phases.host.controllers.rollout import Rollout
from devenv.phases.host.part import HostPart, Image
from devenv.phases.site import Check

if TYPE_CHECKING:
    from devenv.phases.host.site import HostSite

SECONDS_TO_INSTALL = 1800
CRDS = {
    "bmo": ["baremetalhosts.metal3.io"],
    "capi": [f"{kind}.cluster.x-k8s.io" for kind in ("clusters", "machines", "machinesets", "machinedeployments")],
    "cabpk": [f"{kind}.bootstrap.cluster.x-k8s.io" for kind in ("kubeadmconfigs", "kubeadmconfigtemplates")],
}


def record_of(site: "HostSite", name: str) -> dict[str, str]:
    """What a controller was last started from, and where it is; empty if the lab never ran it."""
    return dict(site.ledger.fact(f"controller {name}", {}))


class PodControllers(OperatedHosts, HostPart):
    def __init__(self, site: "HostSite", controllers: tuple[Controller, ...]) -> None:
        OperatedHosts.__init__(self, site)
        HostPart.__init__(self, site)
        self._controllers = controllers
        self._pods = {controller: Pod(site, controller) for controller in controllers}
        self._processes = {pod: LocalProcess(site, pod) for pod in self._pods.values()}
        self._local = [pod for pod in self._pods.values() if pod.runs_locally]
        self._operator = Operator(site, self._pods[BMO])
        self._provided = [pod for pod in self._pods.values() if pod.controller.provider]
        self._providers = Providers(site, self._provided, site.cert_manager)

    @property
    def tools(self) -> list[Tool]:
        return [self._providers.program] if self._provided else []

    def images(self) -> Iterator[Image]:
        yield from (pod.image for pod in self._pods.values() if pod.image.build or not pod.runs_locally)

    def steps(self) -> Iterator[Step]:
        yield from super().steps()
        yield from (pod.fetching() for pod in self._pods.values())
        needs = "cluster", "pod-mirror", "firewall", "tools", "cert-manager-manifest"
        if self._provided:
            yield prepare.cache_step("clusterctl", [self._providers.program.artifact], needs=())
            inputs = (*needs, "clusterctl", *(pod.step for pod in self._provided))
            yield Step("providers", "launch", self._providers.installed, inputs, SECONDS_TO_INSTALL)
            yield Step("clusterctl.yaml", "launch", self._providers.shared_with_the_user, inputs)
        inputs = (*needs, "withdrawal", self._pods[BMO].step)
        yield Step("operator", "launch", self._operator.applied, inputs, SECONDS_TO_INSTALL)
        for pod in self._local:
            yield Step(f"{pod.name}-build", "prepare", self._processes[pod].program.fetched, (pod.step,), 3600)
        for pod in self._pods.values():
            installers = ("providers", "operator") if pod.controller.provider else ("operator",)
            after = (*installers, "supervisor", f"{pod.name}-build")
            yield Step(pod.name, "launch", partial(self._running, pod), after, SECONDS_TO_INSTALL)

    def has_processes(self) -> bool:
        return bool(self._local)

    def refuse(self) -> None:
        super().refuse()
        expansion.clusterctl_variables(self.settings)
        for pod in self._pods.values():
            pod.source.refuse()
        for pod in self._local:
            self._processes[pod].program.refuse()

    def warnings(self) -> Iterator[str]:
        warnings = [warning for pod in self._pods.values() for warning in pod.source.warnings()]
        for pod in self._pods.values():
            if pod.source.kind == "clone" and not (pod.runs_locally or pod.image.build):
                build = pod.source.setting("BUILD_{}_LOCALLY")
                warnings.append(f"the {pod.source.describe()} gives only the manifest; {build}=true runs its code")
            checkout, started_from = pod.source.checkout, record_of(self.site, pod.name).get("revision")
            if checkout and started_from and checkout.revision() != started_from:
                warnings.append(f"{pod.name}'s checkout has changed since it started: run `devenv reload {pod.name}`")
        yield from dict.fromkeys(warnings)

    def checks(self) -> Iterator[Check]:
        yield from super().checks()
        yield Check("the controllers' CRDs exist", self._crds_exist)
        for pod in self._pods.values():
            yield Check(f"{pod.name} runs, and only its newest version", partial(self._require_running, pod))

    def controllers(self) -> list[dict[str, Any]]:
        def summary(pod: Pod) -> dict[str, Any]:
            record = record_of(self.site, pod.name)
            try:
                running = self._require_running(pod)
            except DevenvError:
                running = False
            return {"name": pod.name, "running": running} | {key: record.get(key, "") for key in ("source", "version")}

        return list(map(summary, self._pods.values()))

    def logs(self) -> dict[str, Callable[[], str]]:
        pods = [pod for pod in self._pods.values() if not pod.runs_locally and record_of(self.site, pod.name)]
        return {pod.name: self._rollout(pod).log for pod in pods}

    def operator_log(self) -> str:
        pod = self._pods[BMO]
        return last_lines(self.site.services.log(pod.name), 300) if pod.runs_locally else self._rollout(pod).log(300)

    def revision(self, name: str) -> str:
        checkout = Pod(self.site, named(name, self._controllers)).source.checkout
        return checkout.revision() if checkout else ""

    def reload(self, name: str, *, stop: bool = False) -> list[Step]:
        pod = self._pods[named(name, self._controllers)]
        if stop and pod.runs_locally:
            return [Step(pod.name, "launch", partial(self._processes[pod].stopped, self._manifest(pod)))]
        if stop or not (pod.runs_locally or pod.image.build):
            ways = ["{}_RUN_LOCAL"] if stop else ["BUILD_{}_LOCALLY", "{}_RUN_LOCAL"]
            raise UsageError(
                f"{pod.name} runs as a pod{'' if stop else ' from a published image'}",
                hint=f"Set {' or '.join(f'{pod.source.setting(way)}=true' for way in ways)}, and run `devenv up`.",
            )
        installer = "providers" if pod.controller.provider else "operator"
        wanted = {pod.step, pod.image.step, "pod-mirror", f"{pod.name}-build", installer, "clusterctl.yaml", pod.name}
        renewed = {f"{pod.name}-build": self._processes[pod].program.renewed}
        steps = (step for step in (*self.site.images_in_use.steps(), *self.steps()) if step.name in wanted)
        return [replace(step, work=renewed.get(step.name, step.work)) for step in steps]

    def _manifest(self, pod: Pod) -> Manifest:
        return self._operator.manifest if pod.controller is BMO else pod.manifest

    def _rollout(self, pod: Pod) -> Rollout:
        if not (record := record_of(self.site, pod.name)):
            raise NotYetError(f"{pod.name} is not installed")
        return Rollout(self.site, record["namespace"], record["deployment"])

    def _require_running(self, pod: Pod) -> bool:
        if pod.runs_locally and not self.site.services.is_running(pod.name):
            raise NotYetError(f"the process of {pod.name} does not run")
        if not pod.runs_locally and not (self._rollout(pod).find() or {}).get("spec", {}).get("replicas", 1):
            raise NotYetError(f"{pod.name} is scaled to 0")
        return self._rollout(pod).is_complete()

    def _running(self, pod: Pod) -> Work:
        if not pod.is_fetched:
            yield planned(f"controller {pod.name}")
            return
        manifest, process = self._manifest(pod), self._processes[pod]
        rollout = Rollout.of(self.site, manifest)
        yield Confirm(partial(self._record, pod, rollout))
        yield from process.running(manifest) if pod.runs_locally else process.withdrawn(manifest)
        minutes = self.settings.bmo_rollout_wait if pod.controller is BMO else 10
        yield Confirm(lambda: rollout.wait("" if pod.runs_locally else pod.reference, timeout=60 * minutes))
        if pod.controller is BMO:
            yield Confirm(self._operator.wait_for_webhook)

    def _record(self, pod: Pod, rollout: Rollout) -> None:
        pod.source.record()
        checkout = pod.source.checkout
        code = checkout.commit[:12] + "-dirty" * checkout.is_dirty if checkout else pod.source.version
        digest = pod.reference.partition("@sha256:")[2][:12]
        record = {
            "namespace": rollout.namespace,
            "deployment": rollout.name,
            "source": pod.source.describe(),
            "revision": checkout.revision() if checkout else "",
            "version": f"{code} ({'process' if pod.runs_locally else f'image {digest}'})".strip(),
        }
        self.site.ledger.record(**{f"controller {pod.name}": record})

    def _crds_exist(self) -> None:
        found = {item["metadata"]["name"] for item in self.site.kubernetes.present("apiextensions.k8s.io/v1", CRD)}
        if missing := [crd for c in self._controllers for crd in CRDS.get(c.name, []) if crd not in found]:
            raise NotYetError(f"there is no {', '.join(missing)}")
