"""From the lines that name a host to the entries of its story."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from devenv.backends.log_lines import Level, Line
from devenv.workflows.tracing.subject import Subject

EVENT = "event"
CONTROLLERS = "bmo", "capm3", "ipam", "capi", "cabpk", "kcp"
# The logs that can tell of a host, and what the story calls each.
SOURCES = {
    "simulator": "agent",
    "fake-ipa": "agent",
    "agent": "agent",
    "sushy-tools": "bmc",
    "dnsmasq": "dhcp",
    **dict.fromkeys(("boot-server", "tls-boot-server", "image-server", "httpd", "httpd-infra"), "http"),
    **{name: name for name in ("ironic", *CONTROLLERS)},
}
OF_A_SIMULATED_BMC = re.compile(r"\S+: (power|bmc|boot|insert|eject|virtual media)", re.IGNORECASE)
# What says only where a controller was, and whom it worked for.
CONTEXT = {
    *("logger", "caller", "stacktrace", "errorverbose", "reconcileid", "v", "name", "namespace", "provisioningstate"),
    *("controller", "controllergroup", "controllerkind", "host", "baremetalhost", "cluster", "metal3cluster"),
    *("metal3machine", "kubeadmconfig", "kubeadmcontrolplane", "machineset", "machinedeployment", "secret"),
    "resourceversion",
}
# BMO tells of each turn of its loop. Of its lines that are no errors, these are about the host itself.
NEWS_OF_BMO = re.compile(
    r"changing provisioning state|registering host|starting .*inspection|found error|.*power (on|off|state)"
    r"|.*reboot|.*detach|.*delet|.*clean|.*servic|.*adopt|.*paused|.*failed"
)
# Reads of a BMC or of Ironic, a write that lost a race and is simply made again, and a controller's echo of an Event.
ROUTINE = re.compile(
    r'"(GET|HEAD) /(redfish|v1)\S* HTTP\S*" 200|object has been modified|Failed to send .* notif|object=\{"kind"'
)
MOVED = "moved to provision state"
LONGEST_VALUE = 400


class Entry(NamedTuple):
    time: float
    source: str
    level: Level
    text: str


class Retelling:
    """Unless `everything` is wanted, routine is left out, and so is what a program only repeats."""

    def __init__(self, subject: Subject, *, everything: bool) -> None:
        self._subject, self._everything = subject, everything
        self._said_of_the_host: set[tuple[str, str]] = set()
        self._said_of_machines: set[tuple[str, str]] = set()

    def entries(self, lines: Iterable[tuple[str, Line]]) -> Iterator[Entry]:
        """Each line comes with the name of its log."""
        for log, line in sorted(lines, key=lambda one: one[1].time):
            self._turn(entry := self._entry(log, line), line)
            if self._everything or entry.source == EVENT or self._is_news(entry, line):
                yield entry

    def _entry(self, log: str, line: Line) -> Entry:
        source, text, fields = SOURCES[log], line.message, line.fields
        if log == "bmo" and text == "publishing event":  # The log has a finer time than the Event, and keeps it longer.
            return event(line.time, self._subject, "BareMetalHost", fields.get("reason"), fields.get("message"))
        if log == "simulator":
            source = "bmc" if OF_A_SIMULATED_BMC.match(text) else source
            text = text.removeprefix(f"{self._subject.node.name}: ")
        for key, value in fields.items():
            if key.lower() not in CONTEXT and value not in ("", None, {}, []):
                is_plain = isinstance(value, str) and re.fullmatch(r"\S+", value)
                shown = str(value) if is_plain else json.dumps(value, ensure_ascii=False)
                text += f" {key}={shown if self._everything or line.level == 'error' else shown[:LONGEST_VALUE]}"
        return Entry(line.time, source, line.level, self._subject.by_name(text))

    def _is_news(self, entry: Entry, line: Line) -> bool:
        if line.level == "debug" or ROUTINE.search(entry.text):
            return False
        if entry.source == "bmo" and line.level == "info" and not NEWS_OF_BMO.match(line.message):
            return False
        if entry.source not in (*CONTROLLERS, "ironic"):
            return True
        said = self._said_of_the_host if entry.source in ("bmo", "ironic") else self._said_of_machines
        is_new = (entry.source, entry.text) not in said
        said.add((entry.source, entry.text))
        return is_new and not self._subject.is_another_machines(line)

    def _turn(self, entry: Entry, line: Line) -> None:
        """What was said before the host moved on is news again."""
        if entry.source in (EVENT, "bmc") or "new" in line.fields or MOVED in entry.text:
            self._said_of_the_host.clear()
        if entry.source == EVENT and entry.level == "error":
            self._said_of_machines.clear()


def event(time: float, subject: Subject, about: str, reason: object, message: object, *, warns: bool = False) -> Entry:
    """BMO gives all of its Events the type Normal, so the reason must tell."""
    level: Level = "error" if re.search("Error|Fail", str(reason)) else "warning" if warns else "info"
    return Entry(time, EVENT, level, subject.by_name(f"{about}: {reason}: {message}"))
