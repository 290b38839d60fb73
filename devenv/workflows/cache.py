"""`cache list` and `cache prune`: what the cache holds, who uses it, and the removal of the rest."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from devenv.backends import uv_cache
from devenv.backends.cache_entries import Entry, disk_usage, entries
from devenv.documents import SCHEMA, CacheContents, CacheEntry, Pruning
from devenv.errors import DevenvError
from devenv.workflows import cache_users, load
from devenv.workflows.target import Target

A_COMMAND = "a running command"
BUILT_WITH_UV = ("ironic/", "boot-images/agent-")


def contents(target: Target) -> CacheContents:
    cache = load.resolve(target, {}).settings.devenv_cache_dir.resolve()
    labs, processes = cache_users.labs_using(cache, target.environ), cache_users.processes_using(cache)
    labs += cache_users.unknown_labs(labs, processes)
    found = entries(cache)
    users = {}
    for entry in found:
        users[entry.name] = [lab.lab for lab in labs if lab.keeps(entry)] or _other_users(entry, processes)
    target.reporter.warn(
        f"{lab.lab} keeps all that it may use, since {lab.doubt}; `devenv up` on that lab records what it does use"
        for lab in labs
        if lab.doubt and any(lab.keeps(entry) and entry.name not in lab.known for entry in found)
    )
    paths = {entry.name: entry.parts for entry in found}
    if uv_cache.is_ours(cache, target.environ):
        paths[uv_cache.NAME] = [cache / uv_cache.NAME]
        users[uv_cache.NAME] = sorted({one for name in users if name.startswith(BUILT_WITH_UV) for one in users[name]})
    # Environments share files with each other and with uv. Such a file counts for an environment that stays, if any.
    counted: set[tuple[int, int]] = set()
    order = sorted(paths, key=lambda name: (name == uv_cache.NAME, not users[name]))
    sizes = {name: disk_usage(paths[name], counted) for name in order}
    listed: list[CacheEntry] = [{"name": name, "bytes": sizes[name], "used_by": users[name]} for name in paths]
    return {"schema": SCHEMA, "folder": str(cache), "entries": listed}


def prune(target: Target, *, dry_run: bool = False) -> Pruning:
    found = contents(target)
    cache, removed = Path(found["folder"]), [entry for entry in found["entries"] if not entry["used_by"]]
    if not dry_run:
        removed = _remove(target, cache, removed, found["entries"])
    kept = [entry for entry in found["entries"] if entry not in removed]
    return {"schema": SCHEMA, "folder": str(cache), "dry_run": dry_run, "removed": removed, "kept": kept}


def _other_users(entry: Entry, processes: Mapping[str, str]) -> list[str]:
    with contextlib.suppress(PermissionError), entry.locked() as is_free:
        if not is_free:
            return [A_COMMAND]
    return [processes[entry.name]] if entry.name in processes else []


def _remove(target: Target, cache: Path, unused: Sequence[CacheEntry], found: Sequence[CacheEntry]) -> list[CacheEntry]:
    """One entry that cannot be removed does not save the others."""
    removed, problems = [], []
    for entry in unused:
        try:
            if entry["name"] == uv_cache.NAME:
                uv_cache.clean(cache)
            elif not _remove_if_still_unused(target, Entry(cache, entry["name"])):
                entry["used_by"] = [A_COMMAND]
                continue
            removed.append(entry)
        except OSError as error:
            problems.append(f"{entry['name']}: {error}")
    packages_stay = any(entry["name"] == uv_cache.NAME and entry["used_by"] for entry in found)
    is_building = any(A_COMMAND in entry["used_by"] for entry in found if entry["name"].startswith(BUILT_WITH_UV))
    if packages_stay and not is_building and any(entry["name"].startswith("ironic/") for entry in removed):
        uv_cache.clean(cache, *uv_cache.REBUILT)
    for file in cache_users.records_of_purged_labs(cache):
        with contextlib.suppress(OSError):
            file.unlink()
    if problems:
        hint = "All else that was unused is gone. Run the command as the owner of these."
        raise DevenvError("\n  ".join([f"cannot remove from {cache}:", *problems]), hint=hint)
    return removed


def _remove_if_still_unused(target: Target, entry: Entry) -> bool:
    """A whole `up` may have come and gone since the entries were listed."""
    with entry.locked() as is_free:
        if not is_free or any(lab.keeps(entry) for lab in cache_users.labs_using(entry.cache, target.environ)):
            return False
        entry.remove()
        return True
