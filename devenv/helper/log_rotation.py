"""Keeps the logs of a sandbox bounded. Its first process does this, so that no lab can be without it."""

import contextlib
from pathlib import Path

from devenv.engine import logfiles
from devenv.helper.places import Places


def bound(places: Places, folder: Path) -> None:
    """The logs go by their services' names, since the user may have other files in `folder`."""
    with contextlib.suppress(OSError):
        names = ["supervisor", *(description.stem for description in places.services.glob("*.json"))]
        for log in *(folder / f"{name}.log" for name in names), *places.state.glob("*.console"):
            logfiles.rotate(log)
        if "ironic" in names:  # It keeps the agent's logs of every cleaning and deployment, named by the node's UUID.
            logfiles.prune((folder / "agent").glob("????????-????-????-????-????????????_*.tar.gz"))
