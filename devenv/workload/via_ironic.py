"""Writing an image in a lab that has no Bare Metal Operator."""

from dataclasses import replace
from functools import partial

from devenv.backends.ironic_api import IronicError, IronicNode
from devenv.components.enrollment import stalls
from devenv.components.enrollment.states import of_ironic_node, row_of
from devenv.components.enrollment.wait_ironic import Enrollment, is_outdated, send
from devenv.core.conditions import Act, Condition, Stage
from devenv.engine import Change, NotYetError, Wait, Work, scope
from devenv.errors import DevenvError, UsageError
from devenv.model.workload import DiskImage
from devenv.workload import deployment
from devenv.workload.writer import ConfigDrive, Writer


class IronicWriter(Writer):
    def image_url(self) -> str | None:
        found = self._found()
        return deployment.image_url(found) if row_of(found).stage in (Stage.DEPLOYING, Stage.DEPLOYED) else None

    def ensure_written(self, image: DiskImage, drive: ConfigDrive) -> Work:
        # An agent that has failed would report that failure again, so a failed node is wiped first too.
        if self._condition().stage.provision is Act.WIPE:
            yield from self.ensure_wiped()
        if self._condition().stage is Stage.FREE:
            yield Change("update", f"Ironic node {self._node.name}", partial(self._deploy, image, drive))
        yield Wait(self._drive_to, Stage.DEPLOYED)

    def ensure_wiped(self) -> Work:
        if self._condition().is_in_use and is_outdated(self.lab, self._node, self._found()):
            yield Change("remove", f"the image of {self._node.name}", self._enroll_anew)
        elif self._condition().stage is not Stage.FREE:
            yield Change("remove", f"the image of {self._node.name}", partial(self._drive_to, Stage.FREE))
        yield from deployment.ensure_default_interface(self.ironic, self._node.uuid)

    def _condition(self) -> Condition:
        return of_ironic_node(self._node.name, self._found())

    def _found(self) -> IronicNode:
        try:
            return self.ironic.node(self._node.uuid)
        except IronicError as error:
            if error.status != 404:
                raise
            raise UsageError(f"{self._node.name} is `not enrolled` in Ironic", hint="Run `devenv up`.") from error

    def _enroll_anew(self) -> None:
        """Ironic's record may no longer lead to the node's BMC."""
        self.ironic.delete_node(self._node.uuid)
        Enrollment(self.assembly.registrar, [self._node]).run()

    def _deploy(self, image: DiskImage, drive: ConfigDrive) -> None:
        if self._found()["maintenance"]:
            self.ironic.end_maintenance(self._node.uuid)
        deployment.deploy(self.ironic, self._node.uuid, image, drive)

    def _drive_to(self, goal: Stage) -> None:
        """A deployment needs only waiting for. A wipe can take several verbs, each once Ironic accepts one."""
        name, sent = self._node.name, list[str]()
        watch = stalls.Watch(self.ironic, self.assembly.platform)

        def has_arrived() -> bool:
            row, condition = row_of(found := self._found()), of_ironic_node(name, found)
            scope.states({name: condition.state})
            if row.stage is goal or found["reservation"]:
                return row.stage is goal
            verb = row.deprovision if goal is Stage.FREE else ""
            # An abort ends in a failed state by design.
            if row.has_failed and (not verb or set(sent) - {"abort"}):
                raise self._failure(condition)
            if verb and verb not in sent:
                send(self.ironic, found, verb)
                sent.append(verb)
            elif reason := watch.look({name: found}).get(name):
                raise self._failure(replace(condition, error=reason))
            elif condition.is_ready and not verb:
                raise self._failure(replace(condition, error="somebody else has changed it meanwhile"))
            raise NotYetError(f"it is `{condition.state}`")

        self._wait_until("provisioned" if goal is Stage.DEPLOYED else "available", has_arrived)

    def _failure(self, condition: Condition) -> DevenvError:
        verdict = f"{condition.name} is `{condition.state}` in Ironic: {condition.error}\n{self._console()}".strip()
        return DevenvError(verdict, hint=self._way_out(condition))
