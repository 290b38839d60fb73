"""All that one node is called by the lab's programs, now and earlier."""

import re
from collections.abc import Iterable

from devenv.backends.log_lines import Line
from devenv.model.nodes import Node

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
LEASE = re.compile(r"DHCPACK\(\S+\) (\S+) ")


class Subject:
    """BMO gives a host a new node in Ironic at times, and Machines come and go. The logs tell of the earlier ones."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.host_names = {node.name}
        self.machines: set[str] = set()  # And Metal3Machines.
        self.addresses: set[str] = set()  # From DHCP.
        self._uuids = {node.uuid}

    def is_also(self, uuids: Iterable[object]) -> None:
        self._uuids |= {str(uuid) for uuid in uuids if re.fullmatch(UUID, str(uuid))}

    def pattern(self) -> re.Pattern[str]:
        """Finds any of its names. node-1 is not found in node-10."""
        macs = (nic.mac.lower() for nic in self.node.nics)
        names = *self.host_names, self.node.domain, *self.machines, *macs
        words, addresses = (
            "|".join(map(re.escape, names)),
            "".join(rf"|(?<!\S){re.escape(one)} [-\[]" for one in self.addresses),
        )
        return re.compile(rf"(?<![\w-])(?:{words})(?![\w-])|{'|'.join(self._uuids)}{addresses}")

    def learn(self, log: str, line: Line) -> None:
        """From a line that names the node."""
        fields = line.fields
        if log == "bmo":
            self.is_also(fields.get(key) for key in ("ID", "NodeUUID"))
        # CAPM3 also names the hosts that it only considers for a Machine.
        elif log == "capm3" and line.message.startswith("Associating") and _name(fields.get("host")) in self.host_names:
            self.machines |= {_name(fields[key]) for key in ("machine", "metal3Machine") if fields.get(key)}
        elif lease := LEASE.search(line.message):
            self.addresses.add(lease[1])

    def is_another_machines(self, line: Line) -> bool:
        machine = _name(line.fields.get("metal3Machine"))
        return bool(machine) and machine not in self.machines

    def by_name(self, text: str) -> str:
        return re.sub(UUID, lambda found: self.node.name if found[0] in self._uuids else found[0], text)


def _name(reference: object) -> str:
    """Controllers write an object as `name`, as `namespace/name`, or as a table of the two."""
    return str(reference.get("name", "") if isinstance(reference, dict) else reference or "").rpartition("/")[2]
