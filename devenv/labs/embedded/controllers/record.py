"""What a controller's process was started from. `status` reads this, and neither manifests nor binaries."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from devenv.backends import git
from devenv.backends.files import SECRET, File, as_json


def relay_of(name: str) -> str:
    """The service that carries webhook calls out of the lab, to a controller that the user runs."""
    return f"{name}-webhooks"


@dataclass(frozen=True)
class StartRecord:
    source: str
    release: str
    commit: str
    dirty: bool
    binary_sha256: str
    program_revision: str
    checkout_revision: str
    variables: dict[str, str]
    ready_path: str
    has_webhooks: bool

    @classmethod
    def read(cls, folder: Path) -> "StartRecord | None":
        try:
            return cls(**json.loads((folder / "record.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def file(self, folder: Path) -> File:
        return File(folder / "record.json", as_json(asdict(self)), SECRET)

    @property
    def version(self) -> str:
        code = git.short_name(self.commit, dirty=self.dirty) or self.release
        return f"{code} (binary {self.binary_sha256[:12]})".strip()
