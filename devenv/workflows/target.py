"""The lab that a command is about, and what the command line says of it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from devenv.config import places


@dataclass(frozen=True)
class Target:
    lab: str
    config_file: Path | None = None
    flags: Mapping[str, str] = field(default_factory=dict)

    @property
    def state_folder(self) -> Path:
        return places.state_dir(self.lab, os.environ)
