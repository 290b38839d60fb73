"""The working folder: which of its entries are the lab's, and for how long."""

import contextlib
import json
import os
import stat
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from devenv.backends.files import SECRET, File, as_json, ensure_folder, stamp
from devenv.config.features import HOST_LAB
from devenv.core import Context, Steps, facts, kinds
from devenv.engine import Change, Ledger, Record, Step, Work, logfiles
from devenv.engine.modes import USUAL_UMASK
from devenv.errors import HostError, UsageError
from devenv.model.layout import Layout

MARKER = ".devenv-lab"
# What a ledger that claims `html` whole, and none of its files, means by that.
IMAGES_OF_A_WHOLE_CLAIM = (
    *("ironic-python-agent.kernel", "ironic-python-agent.initramfs", "test-image.qcow2", "test-image.qcow2.*sum"),
    *("esp.img", "isolinux.bin", "ldlinux.c32", "ipxe"),
)


def own_paths(layout: Layout) -> list[Path]:
    """These must not exist unless the lab made them."""
    return [
        *(layout.inventory, layout.host_manifests, layout.all_host_manifests, layout.kubeconfig, layout.clouds),
        *(layout.pool, layout.bmcs, layout.services),
    ]


def read_marker(folder: Path) -> dict[str, object]:
    try:
        return dict(json.loads((folder / MARKER).read_text()))
    except (OSError, ValueError, TypeError):
        return {}


def validate(context: Context) -> None:
    layout, ledger, root = context.layout, context.ledger, context.layout.root
    owner = read_marker(root).get("label")
    if owner not in (None, context.lab_id):
        raise UsageError(f"{root} is the working folder of another lab ({owner})", hint="Set another WORKING_DIR.")
    if root.exists() and not root.is_dir():
        raise UsageError(f"{root} is not a folder", hint="Set another WORKING_DIR.")
    if owner is None and ledger.get(facts.FOLDER_IS_MADE):
        raise UsageError(
            f"the working folder {root} was removed while the lab was up, with the disks and databases in it",
            hint="Put it back, or run `devenv down` and start anew.",
        )
    foreign = [path for path in own_paths(layout) if path.exists() and not ledger.owns(kinds.PATH, path)]
    if foreign and owner is None:
        raise UsageError(
            f"devenv did not make {', '.join(map(str, foreign))}, and will neither use nor delete it",
            hint="Move it away, or set another WORKING_DIR.",
        )


def claim(ledger: Ledger, layout: Layout) -> None:
    """Record the entries that the lab makes. Users may bring their own certificates, credentials and images."""
    root = layout.root
    if not root.exists() or read_marker(root).get("made"):
        ledger.claim(kinds.WORKING_FOLDER, root)
    ledger.claim(kinds.RETAINED_PATH, root / MARKER)
    for path in layout.certs, layout.logs, layout.ironic:
        if not path.exists():
            ledger.claim(kinds.RETAINED_PATH, path)
    for path in own_paths(layout):
        ledger.claim(kinds.PATH, path)
    if set(layout.html.glob("*")) <= {layout.images}:
        ledger.claim(kinds.PATH, layout.html, kinds.PathDetails(sparing=layout.images.name))


def narrow_claims(ledger: Ledger) -> None:
    """Claim the lab's images by name where the ledger has their whole folder, so that the user's outlast `down`."""
    for resource in ledger.owned(kinds.PATH):
        if Path(resource.name).match("ironic/html") and not resource.details:
            images = Layout(Path(resource.name).parent.parent).images
            for pattern in IMAGES_OF_A_WHOLE_CLAIM:
                for path in images.glob(pattern):
                    ledger.claim(kinds.PATH, path)
            ledger.amend(kinds.PATH, resource.name, kinds.PathDetails(sparing=images.name))


def was_replaced(path: Path, details: kinds.PathDetails) -> bool:
    """Whether a file that the lab wrote has since been written by someone else."""
    return path.exists() and details.get("stamp", stamp(path)) != stamp(path)


def step(context: Context) -> Step:
    def work() -> Work:
        layout, ledger = context.layout, context.ledger
        if not (layout.root / MARKER).exists() or not all(ledger.owns(kinds.PATH, path) for path in own_paths(layout)):
            yield Change("create", str(layout.root), partial(_take, context))
        yield Record(ledger.set, facts.FOLDER_IS_MADE, True)
        yield Record(narrow_claims, ledger)
        if not layout.services.exists() and (ended := _own_logs(layout)):  # `down` has removed the services.
            yield Change("update", str(layout.earlier_logs), partial(logfiles.set_aside, ended, layout.earlier_logs))
        for folder in layout.logs, layout.services, layout.images:
            yield from ensure_folder(folder)
        if loose := list(_open_to_all(context)):
            yield Change("update", f"the modes in {layout.root}", partial(_close, loose))

    return Step(Steps.FOLDER, "configure", work, after=(Steps.HOST_LOCK,))


def _own_logs(layout: Layout) -> list[Path]:
    """They are known by their mode, since the user may keep logs there too."""
    found = layout.logs.glob("*.log")
    return [path for path in found if path.stem == "supervisor" or stat.S_IMODE(path.lstat().st_mode) == SECRET]


def _open_to_all(context: Context) -> Iterator[Path]:
    """What an earlier devenv made under a loose umask. Each folder follows its content, so a killed repair resumes."""

    def is_loose(path: Path) -> bool:
        try:
            status = path.lstat()
        except OSError:
            return False
        is_plain = stat.S_ISREG(status.st_mode) or (stat.S_ISDIR(status.st_mode) and not status.st_mode & stat.S_ISVTX)
        return is_plain and bool(status.st_mode & stat.S_IWOTH) and status.st_uid == os.geteuid()

    def below(path: Path) -> Iterator[Path]:
        # In a host lab, Ironic's image opens `html` to all whenever it starts.
        if is_loose(path) and not (path == layout.html and HOST_LAB.in_use(context.settings)):
            for entry in path.iterdir() if path.is_dir() and path != layout.images else ():
                yield from below(entry)
            yield path

    layout, ledger = context.layout, context.ledger
    claimed = (Path(one.name) for kind in (kinds.PATH, kinds.RETAINED_PATH) for one in ledger.owned(kind))
    for path in *(path for path in claimed if path.is_relative_to(layout.root)), *layout.services.glob("*"):
        yield from below(path)
    if ledger.owns(kinds.WORKING_FOLDER, layout.root) and is_loose(layout.root):
        yield layout.root


def _close(paths: list[Path]) -> None:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~USUAL_UMASK)


def _take(context: Context) -> None:
    root = context.layout.root
    claim(context.ledger, context.layout)
    marker = {"label": context.lab_id, "made": context.ledger.owns(kinds.WORKING_FOLDER, root)}
    try:
        File(root / MARKER, as_json(marker)).write()
    except PermissionError as error:
        raise HostError(f"you may not write to {root}", hint="Make it yours, or set another WORKING_DIR.") from error
