"""The lab that a workflow is about, what its caller says of that lab, and where the workflow reports."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from devenv.config import places
from devenv.engine import events


class Reporter:
    """Tells nobody. The terminal and the Python API each have a subclass."""

    def say(self, text: str) -> None:
        pass

    def warn(self, notices: Iterable[str]) -> None:
        pass

    def progress(self) -> contextlib.AbstractContextManager[events.Listener]:
        return contextlib.nullcontext(lambda event: None)


@dataclass(frozen=True)
class Target:
    """`flags` are settings that beat all others, and that the lab remembers until `down`."""

    lab: str
    config_file: Path | None = None
    flags: Mapping[str, str] = field(default_factory=dict)
    environ: Mapping[str, str] = field(default_factory=os.environ.copy, repr=False)
    reporter: Reporter = field(default_factory=Reporter)
    flags_place: str = ""  # Where an error says that the flags came from, if that is not the command line.

    @property
    def state_folder(self) -> Path:
        return places.state_dir(self.lab, self.environ)
