"""One lab's containers. They carry the lab's label, and no other container is ever changed."""

import io
import tarfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from devenv.backends.commands import CommandError
from devenv.backends.containers.description import Container
from devenv.backends.containers.engine import Engine
from devenv.backends.containers.images import Images
from devenv.backends.services import SECONDS_TO_SETTLE
from devenv.engine import Change, end_of, wait_for
from devenv.engine.logfiles import LIMIT_BYTES
from devenv.errors import DevenvError, HostError

LAB_LABEL = "io.metal3.devenv.lab"
DESCRIPTION_LABEL = "io.metal3.devenv.description"


@dataclass(frozen=True)
class Observed:
    id: str
    running: bool
    pid: int
    exit_status: int
    image_id: str
    fingerprint: str
    paused: bool
    died_just_now: bool = field(compare=False)  # And the engine has started it again.


@dataclass(frozen=True)
class Containers:
    engine: Engine
    lab: str

    def names(self) -> list[str]:
        with self.engine.attempt("list the containers"):
            found = self.engine.api.containers(all=True, filters={"label": f"{LAB_LABEL}={self.lab}"})
        return sorted(container["Names"][0].removeprefix("/") for container in found)

    def observe(self, name: str) -> Observed | None:
        """The container's state, or None if it does not exist. A container that is not this lab's is an error."""
        found = self.engine.inspect("container", name)
        # The engines also take a name such as `db` for the start of an id.
        if found is None or found["Name"].removeprefix("/") != name:
            return None
        labels, state = found["Config"]["Labels"] or {}, found["State"]
        if (owner := labels.get(LAB_LABEL)) != self.lab:
            remedy = f"devenv down --lab {owner}" if owner else f"{self.engine.runtime} rename {name} NEW-NAME"
            whose = f"belongs to the lab {owner}" if owner else "was not made by devenv"
            raise HostError(f"a container named {name} exists and {whose}", hint=f"Free the name with `{remedy}`.")
        running = (state["Running"] or state["Paused"]) and not state["Restarting"]
        description = labels.get(DESCRIPTION_LABEL, "")
        age = (datetime.now(UTC) - datetime.fromisoformat(state["StartedAt"])).total_seconds()
        health = state["Paused"], bool(found["RestartCount"]) and age < SECONDS_TO_SETTLE
        return Observed(found["Id"], running, state["Pid"], state["ExitCode"], found["Image"], description, *health)

    def running(self, name: str) -> bool:
        found = self.observe(name)
        return found is not None and found.running

    def change(self, container: Container) -> Change | None:
        """The change, if any, that makes the container run as described and from the current image of its tag."""
        resource = f"container {container.name}"
        found = self.observe(container.name)
        if found is None:
            return Change("create", resource, partial(self.create, container))
        image_id = Images(self.engine).id(container.image)
        if found.fingerprint != container.fingerprint() or image_id not in (None, found.image_id):
            return Change("update", resource, partial(self.replace, container))
        return None if found.running else Change("update", resource, partial(self.revive, container.name))

    def create(self, container: Container) -> None:
        """Create and start the container. Its variables travel over the socket, so they show in no process list."""
        self._check(container)
        configuration = self._configuration(container)
        with self.engine.attempt(f"create the container {container.name}"):
            self.engine.api.create_container_from_config(configuration, container.name)  # type: ignore[no-untyped-call]
        self.start(container.name)

    def replace(self, container: Container) -> None:
        self._check(container)
        self.remove(container.name)
        self.create(container)

    def start(self, name: str) -> None:
        with self.engine.attempt(f"start the container {name}"):
            self.engine.api.start(self._existing(name).id)

    def revive(self, name: str) -> None:
        """Stop, then start: Docker ignores a start while it pauses between its own attempts, as after a reboot."""
        self.engine.kill(self._existing(name).id, name)
        self.start(name)

    def remove(self, name: str, *, grace: int = 3) -> None:
        """Remove the container and its unnamed volumes. It gets `grace` seconds to tidy up, as keepalived must."""
        if found := self.observe(name):
            with self.engine.attempt(f"remove the container {name}"):
                self.engine.api.stop(found.id, timeout=grace)
                self.engine.api.remove_container(found.id, v=True, force=True)

    def wait(self, name: str, *, timeout: float) -> None:
        """Wait for a container that does one job, and fail if the job did."""
        evidence = partial(self.last_lines, name)
        wait_for(f"{name} to finish", lambda: not self.running(name), timeout=timeout, interval=0.3, evidence=evidence)
        if status := self._existing(name).exit_status:
            raise CommandError(f"the container {name} failed with status {status}:", self.logs(name, tail=25))

    def logs(self, name: str, *, tail: int | None = None, stamped: bool = False) -> str:
        with self.engine.attempt(f"read the log of {name}"):
            container = self._existing(name).id
            output: bytes = self.engine.api.logs(container, tail="all" if tail is None else tail, timestamps=stamped)
        return output.decode(errors="replace")

    def last_lines(self, name: str) -> str:
        """The end of the container's log, laid out for an error message."""
        return end_of(f"{name}'s log", self.logs(name, tail=15)) if self.observe(name) else ""

    def read(self, name: str, path: str) -> bytes:
        """Read a file of a container, even a stopped one. Written through a mount, the file would be root's."""

        def fetch() -> bytes:
            return b"".join(self.engine.api.get_archive(self._existing(name).id, path)[0])

        with self.engine.attempt(f"read {path} in {name}"):
            # Just after a container has ended, podman can answer with nothing.
            content = wait_for(f"{self.engine.runtime} to hand over {path}", fetch, timeout=30, interval=0.5)
            with tarfile.open(fileobj=io.BytesIO(content)) as archive:
                if (file := archive.extractfile(archive.getmembers()[0])) is None:
                    raise DevenvError(f"{path} in {name} is not a file")
                return file.read()

    def _existing(self, name: str) -> Observed:
        if found := self.observe(name):
            return found
        raise DevenvError(f"there is no container named {name}", hint="`devenv up` creates what is missing.")

    def _check(self, container: Container) -> None:
        if Images(self.engine).id(container.image) is None:
            raise DevenvError(f"the container {container.name} needs the image {container.image}, which is not here")
        for mount in container.mounts:
            # The engines would make a folder of root's in its place.
            if not mount.source.exists():
                raise DevenvError(f"the container {container.name} mounts {mount.source}, which does not exist")

    def _configuration(self, container: Container) -> dict[str, Any]:
        ports: dict[str, list[dict[str, str]]] = {}
        for port in container.ports:
            ports.setdefault(f"{port.container}/tcp", []).append({"HostIp": port.address, "HostPort": str(port.host)})
        # podman empties a full log, and has no option for older ones.
        log_limits = {"max-size": str(LIMIT_BYTES)} | ({"max-file": "2"} if self.engine.runtime == "docker" else {})
        host = {
            "LogConfig": {"Type": "json-file", "Config": log_limits},
            "NetworkMode": "host" if container.host_network else "bridge",
            "PortBindings": ports,
            "Privileged": container.privileged,
            "RestartPolicy": {"Name": "unless-stopped" if container.restarts else "no"},
            "Binds": [f"{m.source.absolute()}:{m.target}:{'ro' if m.read_only else 'rw'}" for m in container.mounts],
            # All three parts, because podman refuses an empty one.
            "Devices": [
                {"PathOnHost": path, "PathInContainer": path, "CgroupPermissions": "rwm"} for path in container.devices
            ],
            # Otherwise SELinux would need the user's files relabelled.
            "SecurityOpt": ["label=disable"] if container.mounts else [],
        }
        return {
            "Image": container.image,
            "Entrypoint": list(container.entrypoint) or None,
            "Cmd": list(container.command) or None,
            "Env": [f"{name}={value}" for name, value in container.env.items()],
            "User": container.user,
            "Labels": {**container.labels, LAB_LABEL: self.lab, DESCRIPTION_LABEL: container.fingerprint()},
            "ExposedPorts": {port: {} for port in ports},
            "HostConfig": host,
        }
