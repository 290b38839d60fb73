"""`down`: removes what the ledger lists, newest first. It needs neither the settings nor the network."""

import contextlib
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from devenv.backends import host_lock, privileged
from devenv.backends.files import remove, remove_drafts
from devenv.backends.sandbox import Sandbox
from devenv.backends.snapshots.store import Store
from devenv.components import folder
from devenv.config import places
from devenv.core import facts, kinds
from devenv.core.context import lab_id_of
from devenv.engine import Change, Ledger, Step, Work, events, runner, scope
from devenv.engine.ledger import DamagedLedgerError, Resource
from devenv.errors import DevenvError, InterruptError
from devenv.model.layout import Layout
from devenv.model.snapshot import BASELINE
from devenv.workflows import running
from devenv.workflows.target import Target

FILES = {kind.name for kind in (kinds.PATH, kinds.RETAINED_PATH, kinds.WORKING_FOLDER)}


def down(target: Target, *, purge: bool = False) -> None:
    with running.changing(target):
        teardown = Teardown(target, purge=purge)
        if teardown.needs_root():  # Ask for sudo while the terminal is still ours to ask on.
            privileged.start()
        with target.reporter.progress() as listener:
            teardown.run(listener)
    target.reporter.say(f"Lab {target.lab} is down.")


def _remove_path(resource: Resource[kinds.PathDetails]) -> None:
    """A spared folder inside it stays if anything is left there, since the lab's own files went before."""
    path, spared = Path(resource.name), resource.details.get("sparing")
    if _is_out_of_reach(path):
        privileged.remove(path)
        return
    remove_drafts(path)
    if folder.was_replaced(path, resource.details):
        return
    holds_users_files = spared and any((path / spared).glob("[!.]*"))  # A killed copy leaves a hidden part.
    for entry in set(path.iterdir()) - {path / str(spared)} if holds_users_files else [path]:
        try:
            remove(entry)
        except PermissionError:
            privileged.remove(entry)


def _is_out_of_reach(path: Path) -> bool:
    """As a console's log is, where only root may enter /var/log/libvirt."""
    return any(os.path.lexists(parent) and not os.access(parent, os.X_OK) for parent in path.parents)


def _is_among_roots(path: Path) -> bool:
    return _is_out_of_reach(path) or (os.path.lexists(path) and not os.access(path.parent, os.W_OK))


def _is_rootless(resource: Resource[Any]) -> bool:
    return resource.kind == kinds.SANDBOX.name and bool(resource.details.get("rootless"))


def _needs_root(resource: Resource[Any]) -> bool:
    return _is_among_roots(Path(resource.name)) if resource.kind in FILES else not _is_rootless(resource)


def _remove(resource: Resource[Any], state_folder: Path) -> None:
    if resource.kind in FILES:
        _remove_path(resource)
    elif resource.kind == kinds.SANDBOX.name:
        Sandbox(resource.name, state_folder if _is_rootless(resource) else None).remove()
    else:
        from devenv.labs.host.removal import REMOVERS

        REMOVERS[kinds.BY_NAME[resource.kind]](resource)


class Teardown:
    def __init__(self, target: Target, *, purge: bool) -> None:
        self._purge, state_folder = purge, target.state_folder
        self._problems: list[str] = []
        try:
            self._ledger = facts.read_ledger(state_folder)
        except DamagedLedgerError:
            (state_folder / "ledger.json").replace(state_folder / "ledger.json.damaged")
            self._ledger = Ledger(state_folder)
        if not self._ledger.resources:
            self._rediscover(target.environ)
        with contextlib.suppress(OSError):
            folder.narrow_claims(self._ledger)

    def needs_root(self) -> bool:
        return any(map(_needs_root, self._resources()))

    def run(self, listener: events.Listener) -> None:
        runner.run([Step("down", "down", self._work)], listener)
        if self._problems:
            raise DevenvError(
                "\n  ".join(["some of the lab is left:", *self._problems]), hint="Run `devenv down` again to retry."
            )
        self._forget_baseline()
        self._ledger.forget_all_but(facts.SURVIVE_DOWN)
        # The hidden files are drafts of killed writes. They go first, or `list` would no longer lead to them.
        for pattern in ".ledger.json.*", *(["ledger.json*"] if self._purge else []):
            for path in self._ledger.folder.glob(pattern):
                path.unlink()

    def _forget_baseline(self) -> None:
        """With it go the layers and chunks that none of the user's snapshots needs."""
        for marker in (Path(resource.name) for resource in self._ledger.owned(kinds.RETAINED_PATH)):
            if marker.name == folder.MARKER:
                Store(Layout(marker.parent)).delete(BASELINE)

    def _resources(self) -> list[Resource[Any]]:
        """Files go last: a process that still runs would write them again."""
        going = {name for name, kind in kinds.BY_NAME.items() if self._purge or not kind.survives_down}
        newest_first = [resource for resource in reversed(self._ledger.resources) if resource.kind in going]
        return sorted(newest_first, key=lambda resource: resource.kind in FILES)

    def _work(self) -> Work:
        with contextlib.suppress(OSError):
            self._ledger.forget(facts.FOLDER_IS_MADE)
        for resource in self._ledger.resources:
            if resource.kind not in kinds.BY_NAME:
                scope.notice(f"{resource.kind} {resource.name} stays: only the devenv that made it can remove it")
        for resource in self._resources():
            label = resource.name if resource.kind in FILES else f"{resource.kind} {resource.name}"
            yield Change("remove", label, partial(self._remove, resource, label))

    def _remove(self, resource: Resource[Any], label: str) -> None:
        try:
            _remove(resource, self._ledger.folder)
        except InterruptError:
            raise
        except (DevenvError, OSError) as error:
            self._problems.append(f"{label}: {error}")
        else:
            # On a full disk the ledger may be unwritable until more is removed; the next write catches up.
            with contextlib.suppress(OSError):
                self._ledger.release(resource)

    def _rediscover(self, environ: Mapping[str, str]) -> None:
        """Without a ledger, the lab's id still finds its sandbox, and its folder if that is in the usual place."""
        lab_id, name = lab_id_of(self._ledger.folder), self._ledger.folder.name
        layout = Layout(places.xdg_folder("XDG_DATA_HOME", environ) / "devenv" / name)
        if folder.read_marker(layout.root).get("label") == lab_id:
            folder.claim(self._ledger, layout)
        if host_lock.owner().get("label") == lab_id:
            from devenv.labs.host import removal

            removal.rediscover(self._ledger, lab_id)
        if Sandbox(lab_id).exists:
            self._ledger.claim(kinds.SANDBOX, lab_id)
        elif Sandbox(lab_id, self._ledger.folder).exists:
            self._ledger.claim(kinds.SANDBOX, lab_id, {"rootless": True})
