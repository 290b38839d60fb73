"""Who uses the entries of a cache: labs that are up, the disks of those labs, and running processes."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from devenv import config
from devenv.backends import cache_use, node_image, qcow2
from devenv.backends.cache_entries import SECTIONS, Entry
from devenv.backends.cache_use import UseRecord
from devenv.config import places
from devenv.core import facts
from devenv.errors import DevenvError
from devenv.model.layout import Layout

MENTION = re.compile(rf"(/[^\0\"=:\n]*?)/((?:{'|'.join(SECTIONS)})/[\w.+-]+)")
NODE_IMAGES = "images/node-image-"  # A lab serves a copy, and needs the original only to provision again.


@dataclass
class LabUse:
    lab: str
    known: set[str] = field(default_factory=set)
    doubt: str = ""  # Why `known` may be short. The lab then keeps every entry that is not `ruled_out`.
    ruled_out: tuple[str, ...] = ()

    def keeps(self, entry: Entry) -> bool:
        return entry.name in self.known or bool(self.doubt and not entry.name.startswith(self.ruled_out))


def labs_using(cache: Path, environ: Mapping[str, str]) -> list[LabUse]:
    """The caller's labs, and all others that have left a record in the cache."""
    records = {Path(record.state_folder): record for record in _records(cache).values()}
    own = places.state_root(environ)
    uses = []
    for folder in sorted({*records, *(ledger.parent for ledger in own.glob("*/ledger.json"))}):
        label = folder.name if folder.parent == own else f"{folder.name} (in {folder.parent})"
        if use := _use_of(cache, folder, label, records.get(folder), environ):
            uses.append(use)
    return uses


def processes_using(cache: Path) -> dict[str, str]:
    """A process for each entry that has one. Of other users' processes, only root sees more than the command line."""
    found: dict[str, str] = {}
    for process in psutil.process_iter(["name", "cmdline"]):
        proc = Path("/proc", str(process.pid))
        texts = list(process.info["cmdline"] or [])
        with contextlib.suppress(OSError):
            for link in proc / "exe", proc / "cwd", proc / "root", *(proc / "fd").iterdir():
                with contextlib.suppress(OSError):
                    texts.append(str(link.readlink()))
            # Ironic rewrites its command line, and only the libraries that it has loaded name its environment.
            texts += {line.split(maxsplit=5)[-1] for line in os.fsdecode((proc / "maps").read_bytes()).splitlines()}
        if process.pid != os.getpid():
            found = dict.fromkeys(_mentioned(cache, texts), f"process {process.pid} ({process.info['name']})") | found
    return found


def unknown_labs(known: Sequence[LabUse], processes: Mapping[str, str]) -> list[LabUse]:
    """Every embedded lab runs an etcd, which betrays one that has left no record and whose ledger is elsewhere."""
    return [
        LabUse(f"the lab of {process}", {name}, "it has left no record", (NODE_IMAGES,))
        for name, process in processes.items()
        if name.startswith("tools/etcd-") and not any(name in lab.known or lab.doubt for lab in known)
    ]


def records_of_purged_labs(cache: Path) -> Iterator[Path]:
    for file, record in _records(cache).items():
        try:
            Path(record.state_folder).stat()
        except FileNotFoundError:
            yield file
        except OSError:
            continue


def _records(cache: Path) -> dict[Path, UseRecord]:
    return {file: record for file in (cache / cache_use.RECORDS).glob("*.json") if (record := UseRecord.read(file))}


def _use_of(
    cache: Path, state_folder: Path, label: str, record: UseRecord | None, environ: Mapping[str, str]
) -> LabUse | None:
    use = LabUse(label, _mentioned(cache, record.entries if record else ()))
    is_whole = bool(record and record.is_whole)
    try:
        ledger = facts.read_ledger(state_folder)
    except (OSError, DevenvError):
        use.doubt = "" if is_whole else "its ledger cannot be read"
        return use
    if not facts.is_up(ledger):
        return None
    settings = config.restore(saved := ledger.get(facts.SETTINGS), environ)
    layout = Layout(settings.working_dir)
    # Settings may name files in the cache, and `down` runs the minikube that the ledger names.
    named = [*saved.values(), *(json.dumps(resource.details, ensure_ascii=False) for resource in ledger.resources)]
    use.known |= _mentioned(cache, [*named, *_backing_files(layout)])
    if settings.devenv_cache_dir.resolve() != cache:
        return use
    with contextlib.suppress(OSError):
        use.known.add(f"ironic/{(layout.services / 'ironic/database.origin').read_text()}")
    if not is_whole:
        use.doubt = "an earlier devenv made it"
        image = node_image.node_image(cache, settings.image_location, settings.image_name, settings.raw_image_name)
        use.known.add(str(image.path.relative_to(cache)))
        if not _is_being_changed(state_folder):
            has_ironic = any(name.startswith("ironic/") for name in use.known)
            use.ruled_out = (NODE_IMAGES, *(["ironic/"] if has_ironic else []))
    return use


def _is_being_changed(state_folder: Path) -> bool:
    """Trying the lab's lock would make a command fail that wants it just then."""
    try:
        return psutil.pid_exists(int((state_folder / "lock").read_text()))
    except (OSError, ValueError):
        return False


def _backing_files(layout: Layout) -> set[str]:
    found: set[str] = set()
    for disk in filter(os.path.isfile, layout.pool.glob("*")):
        with contextlib.suppress(OSError, ValueError):
            found.update(map(str, qcow2.backing_files(disk)))
    return found


def _mentioned(cache: Path, texts: Iterable[str]) -> set[str]:
    """The entries into which the paths in these texts lead, by whatever links."""
    found = set()
    for text in (text for text in texts if any(f"/{section}/" in text for section in SECTIONS)):
        found |= set(re.findall(rf"{re.escape(str(cache))}/([^/]+/[\w.+-]+)", text))
        for top, name in MENTION.findall(text):
            if (real := Path(os.path.realpath(f"{top}/{name}"))).parent.parent == cache:
                found.add(str(real.relative_to(cache)))
    return found
