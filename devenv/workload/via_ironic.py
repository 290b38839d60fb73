"""Writing an image in a lab that has no Bare Metal Operator."""

from collections.abc import Collection
from functools import partial

from devenv.backends.ironic_api import IronicError, IronicNode
from devenv.engine import Change, NotYetError, Wait, Work, scope
from devenv.errors import DevenvError, UsageError
from devenv.model.workload import DiskImage
from devenv.workload import deployment
from devenv.workload.writer import ConfigDrive, Writer

HAS_AN_IMAGE = {"deploying", "wait call-back", "active"}
FAILED = {"deploy failed", "clean failed", "error"}
CAN_BE_DEPLOYED = {"available", "deploy failed"}
CAN_BE_UNDEPLOYED = {"wait call-back", "active", "deploy failed", "error"}
BEING_WIPED = {"deleting", "cleaning", "clean wait"}


class IronicWriter(Writer):
    def validate(self) -> None:
        try:
            state = self._state
        except IronicError as error:
            if error.status != 404:
                raise
            state = "not enrolled"
        if state not in {*HAS_AN_IMAGE, *CAN_BE_DEPLOYED, *CAN_BE_UNDEPLOYED, *BEING_WIPED}:
            raise UsageError(f"{self._node.name} is `{state}` in Ironic", hint="`devenv up` makes it available.")

    def image_url(self) -> str | None:
        found = self._found()
        return deployment.image_url(found) if found["provision_state"] in HAS_AN_IMAGE else None

    def ensure_written(self, image: DiskImage, drive: ConfigDrive) -> Work:
        # An agent that has failed would report that failure again, so a failed node is wiped first too.
        if self._state in {*BEING_WIPED, "error", "deploy failed"}:
            yield from self.ensure_wiped()
        if self._state in CAN_BE_DEPLOYED:
            yield Change("update", f"Ironic node {self._node.name}", partial(self._deploy, image, drive))
        yield Wait(self._wait, "provisioned", {"active"})

    def ensure_wiped(self) -> Work:
        if self._state == "deploying":  # Ironic cannot be interrupted in the middle of a step.
            yield Wait(self._wait, "between two steps", CAN_BE_UNDEPLOYED)
        if self._state in CAN_BE_UNDEPLOYED:
            undeploy = partial(self.ironic.move, self._node.name, "deleted")
            yield Change("remove", f"the image of {self._node.name}", undeploy)
        yield Wait(self._wait, "available", {"available"})
        yield from deployment.ensure_default_interface(self.ironic, self._node.name)

    @property
    def _state(self) -> str:
        return str(self._found()["provision_state"])

    def _found(self) -> IronicNode:
        return self.ironic.node(self._node.name)

    def _deploy(self, image: DiskImage, drive: ConfigDrive) -> None:
        deployment.deploy(self.ironic, self._node.name, image, drive)

    def _wait(self, fact: str, wanted: Collection[str]) -> None:
        name = self._node.name

        def has_arrived() -> bool:
            found = self._found()
            state = found["provision_state"]
            scope.states({name: state})
            if state in wanted:
                return True
            if state in FAILED:
                again = "`devenv up`" if state == "clean failed" else "The same command"
                verdict = f"{name} is `{state}` in Ironic: {found['last_error']}\n{self._console()}".strip()
                raise DevenvError(verdict, hint=f"See `devenv logs ironic`. {again} tries again.")
            raise NotYetError(f"it is `{state}`")

        self._wait_until(fact, has_arrived)
