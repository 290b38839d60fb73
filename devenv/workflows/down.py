"""`down`: removes what the ledger lists, newest first. It needs neither the settings nor the network."""

import contextlib
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from devenv.backends import privileged
from devenv.backends.files import remove
from devenv.backends.sandbox import Sandbox
from devenv.config import places
from devenv.engine import events, runner
from devenv.engine.ledger import DamagedLedgerError, Ledger, Resource
from devenv.engine.steps import Change, Step, Work
from devenv.errors import DevenvError, InterruptError
from devenv.helper import tenancy
from devenv.model.layout import Layout
from devenv.phases import folder
from devenv.phases.site import label_of

ONLY_WHEN_PURGED = (folder.KEEPSAKE, folder.FOLDER)
FILES = (folder.PATH, *ONLY_WHEN_PURGED)
OUTLIVE_DOWN = ("settings", "versions")


def _remove_path(resource: Resource) -> None:
    """A spared folder inside it stays if anything is left there, since the lab's own files went before."""
    path, spared = Path(resource.name), resource.details.get("sparing")
    if folder.was_replaced(path, resource.details):
        return
    holds_users_files = spared and any((path / spared).glob("[!.]*"))  # A killed copy leaves a hidden part.
    for entry in set(path.iterdir()) - {path / str(spared)} if holds_users_files else [path]:
        try:
            remove(entry)
        except PermissionError:
            privileged.helper.call("remove", {"path": str(entry)})


def _is_among_roots(path: Path) -> bool:
    return os.path.lexists(path) and not os.access(path.parent, os.W_OK)


def _remove_sandbox(resource: Resource) -> None:
    Sandbox(resource.name).remove()


REMOVERS: dict[str, Callable[[Resource], None]] = {"sandbox": _remove_sandbox} | dict.fromkeys(FILES, _remove_path)


def _remover(kind: str) -> Callable[[Resource], None]:
    if kind in REMOVERS:
        return REMOVERS[kind]
    from devenv.phases.host import resources

    return resources.REMOVERS[kind]


class Teardown:
    def __init__(self, state_folder: Path, *, purge: bool) -> None:
        self._purge = purge
        self._problems: list[str] = []
        try:
            self._ledger = Ledger.read(state_folder)
        except DamagedLedgerError:
            (state_folder / "ledger.json").replace(state_folder / "ledger.json.damaged")
            self._ledger = Ledger(state_folder)
        if not self._ledger.resources:
            self._rediscover()
        with contextlib.suppress(OSError):
            folder.narrow_claims(self._ledger)

    def get_ready(self) -> None:
        """Ask for sudo while the terminal is still ours to ask on."""
        if any(r.kind not in FILES or _is_among_roots(Path(r.name)) for r in self._resources()):
            privileged.helper.start(self._ledger.folder)

    def run(self, listener: events.Listener) -> None:
        runner.run([Step("down", "down", self._work)], listener)
        if self._problems:
            raise DevenvError(
                "\n  ".join(["some of the lab is left:", *self._problems]), hint="Run `devenv down` again to retry."
            )
        self._ledger.forget_all_but(*OUTLIVE_DOWN)
        if self._purge:
            for path in self._ledger.folder.glob("ledger.json*"):
                path.unlink()

    def _resources(self) -> list[Resource]:
        """Files go last: a process that still runs would write them again."""
        newest_first = [r for r in reversed(self._ledger.resources) if self._purge or r.kind not in ONLY_WHEN_PURGED]
        return sorted(newest_first, key=lambda resource: resource.kind in FILES)

    def _work(self) -> Work:
        with contextlib.suppress(OSError):
            self._ledger.record(**{folder.IS_MADE: None})
        for resource in self._resources():
            label = resource.name if resource.kind in FILES else f"{resource.kind} {resource.name}"
            yield Change("remove", label, partial(self._remove, resource, label))

    def _remove(self, resource: Resource, label: str) -> None:
        try:
            _remover(resource.kind)(resource)
        except InterruptError:
            raise
        except (DevenvError, OSError) as error:
            self._problems.append(f"{label}: {error}")
        else:
            # On a full disk the ledger may be unwritable until more is removed; the next write catches up.
            with contextlib.suppress(OSError):
                self._ledger.release(resource.kind, resource.name)

    def _rediscover(self) -> None:
        """Without a ledger, the lab's label still finds its sandbox, and its folder if that is in the usual place."""
        label, name = label_of(self._ledger.folder), self._ledger.folder.name
        layout = Layout(places.xdg_folder("XDG_DATA_HOME", os.environ) / "devenv" / name)
        if folder.read_marker(layout.root).get("label") == label:
            folder.claim(self._ledger, layout)
        if tenancy.tenant().get("label") == label:
            from devenv.phases.host import resources

            resources.rediscover(self._ledger, label)
        if Sandbox(label).exists:
            self._ledger.claim("sandbox", label)
