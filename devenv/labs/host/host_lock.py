"""A machine has one set of upstream's names and addresses, and so one host lab."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from devenv.backends import host_lock
from devenv.components import folder
from devenv.core import Platform, Steps, kinds
from devenv.engine import Change, Step, Work
from devenv.engine.modes import make_folder
from devenv.errors import UsageError
from devenv.labs.host.part import HostPart
from devenv.labs.host.runtime import Runtime


@dataclass
class HostLock(HostPart):
    runtime: Runtime
    platform: Platform

    def steps(self) -> Iterator[Step]:
        yield Step(Steps.HOST_LOCK, "configure", self.root_work, (Steps.ENGINE,))

    def validate(self) -> None:
        owner = host_lock.owner()
        if owner and owner["label"] != self.lab_id:
            raise UsageError(
                f"this machine already has a host lab: {owner['lab']}, of the user {owner['user']}",
                hint=f"Remove it with `devenv down --lab {owner['lab']}`, or make this one with `--cluster embedded`.",
            )

    def root_work(self) -> Work:
        is_ours = host_lock.owner().get("label") == self.lab_id and self.ledger.owns(kinds.HOST_LOCK, self.lab_id)
        if not is_ours or not self.layout.root.exists() or self._new_logs():
            yield Change("create", "this machine's host lab", self._take)

    def _new_logs(self) -> list[Path]:
        """Made for the user, or libvirt would keep them for root."""
        logs = filter(None, map(self.platform.console_log, self.lab.nodes))
        return [log for log in logs if not (os.path.lexists(log) or self.ledger.owns(kinds.RETAINED_PATH, log))]

    def _take(self) -> None:
        root, logs = self.layout.root, self._new_logs()
        self.ledger.claim(kinds.HOST_LOCK, self.lab_id)
        folder.claim(self.ledger, self.layout)
        for log in logs:
            self.ledger.claim(kinds.RETAINED_PATH, log)
        nearest = next(path for path in (root, *root.parents) if path.exists())
        owner = {"label": self.lab_id, "lab": self.lab.name, "user": self.settings.user, "working_dir": str(root)}
        owner |= {"libvirt": self.settings.libvirt_default_uri, **cast(dict[str, str], self.runtime.engine.address)}
        host_lock.take(owner, [] if os.access(nearest, os.W_OK) else [root], logs)
        make_folder(root)
