"""What Kubernetes and Ironic say of a host: its Events, and where it and its Machine stand now."""

import contextlib
import time
from collections.abc import Iterator
from datetime import datetime

from devenv.backends.kube import Object, status_of
from devenv.components.enrollment.placement import Placement
from devenv.components.enrollment.wait_ironic import by_node_name
from devenv.core import Assembly, OnLab
from devenv.engine import NotYetError
from devenv.model.workload_dialects import CORE
from devenv.workflows.tracing.retelling import Entry, event
from devenv.workflows.tracing.subject import Subject

CAPI = f"{CORE}/v1beta2"
INFRASTRUCTURE = "Metal3Machine"


class Objects(OnLab):
    """Each method returns only what it has not returned before, and raises a DevenvError if an API is away."""

    def __init__(self, assembly: Assembly, subject: Subject) -> None:
        super().__init__(assembly)
        self._subject = subject
        self._events: set[tuple[str, int]] = set()
        self._standing: dict[str, str] = {}
        self._host: Object | None = None
        self._machine: Object | None = None

    def identify(self) -> None:
        """Tell the subject what the node is called now."""
        subject, registrar = self._subject, self.assembly.registrar
        self._host, self._machine = Placement.of(registrar).hosts.get(subject.node.name), None
        if not registrar.hosts_hold_the_state:
            subject.is_also([by_node_name(self.lab, self.ironic.nodes()).get(subject.node.name, {}).get("uuid")])
        if self._host is None:
            return
        subject.host_names.add(self._host["metadata"]["name"])
        subject.is_also([status_of(self._host).get("provisioning", {}).get("ID")])
        if (consumer := self._host["spec"].get("consumerRef") or {}).get("kind") == INFRASTRUCTURE:
            subject.machines.add(consumer["name"])
            self._machine = self._owner_of(consumer["name"], self._host["metadata"]["namespace"])
        if self._machine:
            subject.machines.add(self._machine["metadata"]["name"])

    def events(self) -> list[Entry]:
        """Of the host, of its Machines, and of any object that speaks of them."""
        names_it, entries = self._subject.pattern().search, []
        for item in self.kubernetes.items("v1", "Event"):
            about, key = item["involvedObject"], (item["metadata"]["uid"], item.get("count") or 0)
            if key not in self._events and names_it(f"{about.get('name')} {item.get('message')}"):
                self._events.add(key)
                kind = about.get("kind", "")
                name = kind if kind == "BareMetalHost" else f"{kind} {about.get('name')}"
                said = item.get("reason"), item.get("message")
                entries.append(event(_time_of(item), self._subject, name, *said, warns=item.get("type") == "Warning"))
        return entries

    def standing(self) -> list[Entry]:
        entries = [entry for entry in self._now() if self._standing.get(entry.source) != entry.text]
        self._standing |= {entry.source: entry.text for entry in entries}
        return entries

    def _owner_of(self, name: str, namespace: str) -> Object | None:
        with contextlib.suppress(NotYetError):  # A lab without Cluster API.
            machines = self.kubernetes.items(CAPI, "Machine", namespace)
            return next((one for one in machines if one["spec"]["infrastructureRef"]["name"] == name), None)
        return None

    def _now(self) -> Iterator[Entry]:
        name, now = self._subject.node.name, time.time()
        if (host := self.assembly.registrar.conditions().get(name)) is None:
            yield Entry(now, "host", "info", f"{name} is unregistered")
            return
        yield Entry(now, "host", "error" if host.error else "info", self._subject.by_name(host.describe()))
        if machine := self._machine:
            metadata, phase = machine["metadata"], status_of(machine).get("phase", "Pending")
            text = f"Machine {metadata['namespace']}/{metadata['name']} of cluster {machine['spec']['clusterName']}"
            # CAPM3 does not pass a host's error on, so the Machine's own conditions would mislead.
            why = f", and its host has a {host.state}" if host.error else _why_not_ready(machine)
            yield Entry(now, "machine", "error" if host.error else "info", f"{text} is `{phase}`{why}")


def _why_not_ready(machine: Object) -> str:
    conditions = status_of(machine).get("conditions", [])
    said = next((one.get("message", "") for one in conditions if one["type"] == "Ready"), "")
    return f": {said.splitlines()[0].removeprefix('* ')}" if said else ""


def _time_of(item: Object) -> float:
    """As in the logs, a time in whole seconds stands for the end of its second."""
    stamp = item.get("lastTimestamp") or item.get("eventTime") or item["metadata"]["creationTimestamp"]
    return datetime.fromisoformat(stamp).timestamp() + (0 if "." in stamp else 0.999)
