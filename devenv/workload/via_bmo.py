"""Writing an image by way of the node's BareMetalHost."""

import json
from functools import partial

from devenv.backends.kube import Object, name_of, status_of
from devenv.components.enrollment.host_status import shown_state, state_of
from devenv.engine import Change, NotYetError, Wait, Work, scope, wait_for
from devenv.errors import UsageError
from devenv.model import hosts
from devenv.model.workload import DiskImage
from devenv.workload.watching import HostWatch, require_controllers
from devenv.workload.writer import SECONDS_FOR_A_HOST, ConfigDrive, Writer, seconds_between_looks

OURS_TO_CHANGE = {"available", "preparing", "provisioning", "provisioned", "deprovisioning"}


class BmoWriter(Writer):
    def validate(self) -> None:
        require_controllers(self._assembly, ["bmo"])
        host, name = self._host(), self._node.name
        if consumer := host["spec"].get("consumerRef"):
            raise UsageError(
                f"{name} belongs to {consumer.get('kind')} {consumer.get('name')}",
                hint="`devenv deprovision cluster` frees the hosts of the workload cluster.",
            )
        if state_of(host) not in OURS_TO_CHANGE:
            raise UsageError(f"{name} is `{shown_state(host)}`", hint="`devenv up` makes it available.")

    def image_url(self) -> str | None:
        return (self._host()["spec"].get("image") or {}).get("url")

    def ensure_written(self, image: DiskImage, drive: ConfigDrive) -> Work:
        kubernetes, host = self._assembly.kubernetes, self._host()
        watch = HostWatch(self._assembly, [host])
        if not self.image_url():
            secret = self._secret() | {
                "stringData": {"metaData": json.dumps(drive.meta_data), "userData": drive.user_data}
            }
            yield from kubernetes.ensure_applied([secret])
            reference = {key: secret["metadata"][key] for key in ("name", "namespace")}
            source = {"url": image.url, "checksum": image.checksum, "checksumType": image.checksum_type}
            spec = {"image": source | {"format": image.format}, "userData": reference, "metaData": reference}
            changes = {"spec": {**spec, **self._without_lost_network_data(host), "online": True}}
            yield Change("update", name_of(host), partial(kubernetes.patch, host, changes))
        yield Wait(self._wait, watch, "provisioned")

    def ensure_wiped(self) -> Work:
        kubernetes, host = self._assembly.kubernetes, self._host()
        watch = HostWatch(self._assembly, [host])
        if given := [field for field in ("image", "customDeploy", "userData", "metaData") if field in host["spec"]]:
            clear = partial(kubernetes.patch, host, {"spec": dict.fromkeys(given)})
            yield Change("remove", f"the image of {self._node.name}", clear)
        yield Wait(self._wait, watch, "available")
        metadata = self._secret()["metadata"]
        if secret := kubernetes.get("v1", "Secret", metadata["name"], metadata["namespace"]):
            yield self._assembly.kubernetes.deletion(secret)

    def _without_lost_network_data(self, host: Object) -> Object:
        """CAPM3 leaves a host pointing at the Secret of its last machine, and BMO would wait for that in silence."""
        name = host["spec"].get("networkData", {}).get("name")
        is_lost = name and not self._assembly.kubernetes.get("v1", "Secret", name, self._assembly.settings.namespace)
        return {"networkData": None} if is_lost else {}

    def _secret(self) -> Object:
        metadata = {"name": f"{self._node.name}-config-drive", "namespace": self._assembly.settings.namespace}
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}

    def _host(self) -> Object:
        assembly, name = self._assembly, self._node.name
        if (
            host := assembly.kubernetes.get(hosts.HOST_API, "BareMetalHost", name, assembly.settings.namespace)
        ) is None:
            raise UsageError(f"there is no BareMetalHost {name}", hint="Run `devenv up`, without SKIP_APPLY_BMH.")
        return host

    def _wait(self, watch: HostWatch, wanted: str) -> None:
        name, console = self._node.name, partial(self._assembly.platform.console_tail, self._node)

        def has_arrived() -> bool:
            host = self._host()
            scope.states({name: shown_state(host)})
            watch.look([host], hint=f"`devenv deprovision host {name}` makes it available again.")
            written = status_of(host)["provisioning"].get("image", {}).get("url") or None
            if state_of(host) != wanted or written != (host["spec"].get("image") or {}).get("url"):
                raise NotYetError(f"it is `{shown_state(host)}`")
            return True

        interval = seconds_between_looks(self._assembly)
        wait_for(f"{name} to be {wanted}", has_arrived, timeout=SECONDS_FOR_A_HOST, interval=interval, evidence=console)
