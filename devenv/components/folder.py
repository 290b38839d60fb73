"""The working folder: which of its entries are the lab's, and for how long."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from devenv.backends.files import File, as_json, present, present_for_all, stamp
from devenv.engine.ledger import Ledger
from devenv.engine.steps import Change, Confirm, Step, Work
from devenv.errors import HostError, UsageError
from devenv.model.layout import Layout
from devenv.phases.site import Site

# Kinds of resource: the first goes at `down`, the others at `down --purge`.
PATH, KEEPSAKE, FOLDER = "path", "keepsake", "folder"
MARKER = ".devenv-lab"
IS_MADE = "folder is made"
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


def refuse_foreign(site: Site) -> None:
    root = site.layout.root
    owner = read_marker(root).get("label")
    if owner not in (None, site.label):
        raise UsageError(f"{root} is the working folder of another lab ({owner})", hint="Set another WORKING_DIR.")
    if root.exists() and not root.is_dir():
        raise UsageError(f"{root} is not a folder", hint="Set another WORKING_DIR.")
    if owner is None and site.ledger.fact(IS_MADE):
        raise UsageError(
            f"the working folder {root} was removed while the lab was up, with the disks and databases in it",
            hint="Put it back, or run `devenv down` and start anew.",
        )
    foreign = [path for path in own_paths(site.layout) if path.exists() and not site.ledger.owns(PATH, path)]
    if foreign and owner is None:
        raise UsageError(
            f"devenv did not make {', '.join(map(str, foreign))}, and will neither use nor delete it",
            hint="Move it away, or set another WORKING_DIR.",
        )


def claim(ledger: Ledger, layout: Layout) -> None:
    """Record the entries that the lab makes. Users may bring their own certificates, credentials and images."""
    root = layout.root
    if not root.exists() or read_marker(root).get("made"):
        ledger.claim(FOLDER, root)
    ledger.claim(KEEPSAKE, root / MARKER)
    for path in layout.certs, layout.logs, layout.ironic:
        if not path.exists():
            ledger.claim(KEEPSAKE, path)
    for path in own_paths(layout):
        ledger.claim(PATH, path)
    if set(layout.html.glob("*")) <= {layout.images}:
        ledger.claim(PATH, layout.html, sparing=layout.images.name)


def narrow_claims(ledger: Ledger) -> None:
    """Claim the lab's images by name where the ledger has their whole folder, so that the user's outlast `down`."""
    for resource in ledger.resources:
        if resource.kind == PATH and Path(resource.name).match("ironic/html") and not resource.details:
            images = Layout(Path(resource.name).parent.parent).images
            for pattern in IMAGES_OF_A_WHOLE_CLAIM:
                for path in images.glob(pattern):
                    ledger.claim(PATH, path)
            ledger.amend(PATH, resource.name, sparing=images.name)


def was_replaced(path: Path, details: Mapping[str, Any]) -> bool:
    """Whether a file that the lab wrote has since been written by someone else."""
    return path.exists() and details.get("stamp", stamp(path)) != stamp(path)


def step(site: Site) -> Step:
    def work() -> Work:
        layout, ledger = site.layout, site.ledger
        if not (layout.root / MARKER).exists() or not all(ledger.owns(PATH, path) for path in own_paths(layout)):
            yield Change("create", str(layout.root), partial(_take, site))
        yield Confirm(partial(ledger.record, **{IS_MADE: True}))
        yield Confirm(partial(narrow_claims, ledger))
        for folder in layout.logs, layout.services:
            yield from present(folder)
        yield from present_for_all(layout.images)

    return Step("folder", "configure", work, ("machine",))


def _take(site: Site) -> None:
    root = site.layout.root
    claim(site.ledger, site.layout)
    try:
        File(root / MARKER, as_json({"label": site.label, "made": site.ledger.owns(FOLDER, root)})).write()
    except PermissionError as error:
        raise HostError(f"you may not write to {root}", hint="Make it yours, or set another WORKING_DIR.") from error
