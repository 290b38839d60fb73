"""Writing an image by way of the node's BareMetalHost."""

import json
from collections.abc import Callable
from functools import partial

from devenv.backends.kube import Object, annotations, name_of, reference, status_of
from devenv.components.enrollment.host_status import DETACHED, PAUSED, shown_state, state_of, wants_an_image
from devenv.components.enrollment.placement import LAB_LABEL
from devenv.core.conditions import Act, Condition, Stage, run_in_order
from devenv.engine import Change, NotYetError, Wait, Work, scope
from devenv.errors import DevenvError, UsageError
from devenv.model import hosts
from devenv.model.controllers_manifest import MOVE_LABEL
from devenv.model.workload import DiskImage
from devenv.workload import deployment
from devenv.workload.free_hosts import without_lost_data
from devenv.workload.watching import HostWatch, despite_restarts, require_controllers, require_up
from devenv.workload.writer import ConfigDrive, Writer


class BmoWriter(Writer):
    def validate(self, act_in: Callable[[Stage], Act]) -> None:
        require_controllers(self.assembly, ["bmo"])
        condition = self._condition()
        if condition.consumer and condition.stage is not Stage.THEIRS:
            freeing = self.assembly.registrar.command_to_free(condition)
            raise UsageError(f"{condition.name} belongs to {condition.consumer}", hint=run_in_order([freeing]))
        super().validate(act_in)

    def _condition(self) -> Condition:
        if (condition := self.assembly.registrar.conditions().get(self._node.name)) is None:
            raise self._no_host()
        return condition

    def _way_out(self, condition: Condition) -> str:
        if condition.stage is not Stage.THEIRS:
            return super()._way_out(condition)
        if condition.is_moved:
            return f"Change it there with kubectl, or move it back to the namespace {self._node.namespace}."
        host, name = self._host(), condition.name
        kubectl = f"devenv exec -- kubectl --namespace {self._node.namespace}"
        if host["spec"].get("externallyProvisioned"):
            remedy = run_in_order([f"{kubectl} delete bmh {name}", "devenv up --recreate"])
            return f"BMO takes such a host back only as a new one, which wipes it.\n{remedy}"
        marks = [f"{mark}-" for mark in (DETACHED, PAUSED) if mark in annotations(host)]
        remedy = run_in_order([f"{kubectl} annotate bmh {name} {' '.join(marks)}", "devenv up"])
        return f"BMO does not act on such a host.\n{remedy}"

    def image_url(self) -> str | None:
        return (self._host()["spec"].get("image") or {}).get("url")

    def ensure_written(self, image: DiskImage, drive: ConfigDrive) -> Work:
        kubernetes, host = self.kubernetes, self._host()
        watch = HostWatch(self.assembly, [host])
        if not self.image_url():
            texts = {"metaData": json.dumps(drive.meta_data), "userData": drive.user_data}
            secret = self._secret["metadata"]
            # Nothing owns it, so clusterctl would leave it behind.
            metadata = secret | {"labels": {MOVE_LABEL: "", LAB_LABEL: self.assembly.context.label}}
            yield from kubernetes.ensure_applied([self._secret | {"metadata": metadata, "stringData": texts}])
            spec = {"image": deployment.host_image(image), "userData": secret, "metaData": secret}
            changes = {"spec": {**without_lost_data(kubernetes, host), **spec, "online": True}}
            yield Change("update", name_of(host), partial(kubernetes.patch, host, changes))
        self.waits.append(Wait(self._wait, watch, "provisioned"))

    def ensure_wiped(self) -> Work:
        kubernetes, host = self.kubernetes, self._host()
        watch = HostWatch(self.assembly, [host])
        if given := [field for field in ("image", "customDeploy", "userData", "metaData") if field in host["spec"]]:
            clear = partial(kubernetes.patch, host, {"spec": dict.fromkeys(given)})
            yield Change("remove", f"the image of {self._node.name}", clear)
        yield Wait(self._wait, watch, "available")
        if secret := kubernetes.current(self._secret):
            yield self.kubernetes.deletion(secret)

    @property
    def _secret(self) -> Object:
        return reference("v1", "Secret", hosts.config_drive_name(self._node.name), self._node.namespace)

    def _host(self) -> Object:
        name = self._node.name
        if (host := self.kubernetes.get(hosts.HOST_API, "BareMetalHost", name, self._node.namespace)) is None:
            raise self._no_host()
        return host

    def _no_host(self) -> UsageError:
        return UsageError(
            f"there is no BareMetalHost {self._node.name}", hint="Run `devenv up`, without SKIP_APPLY_BMH."
        )

    def _wait(self, watch: HostWatch, wanted: str) -> None:
        name = self._node.name

        def has_arrived() -> bool:
            require_up(self.assembly)
            host = self._host()
            if wanted == "provisioned" and not wants_an_image(host):
                raise DevenvError(f"the image has been taken off {name} meanwhile")
            scope.states({name: shown_state(host)})
            watch.look([host])
            written = status_of(host)["provisioning"].get("image", {}).get("url") or None
            if state_of(host) != wanted or written != (host["spec"].get("image") or {}).get("url"):
                raise NotYetError(f"it is `{shown_state(host)}`")
            return True

        self._wait_until(wanted, partial(despite_restarts, has_arrived))
