"""Images without a container engine. crane does the talking, so proxies and the user's logins hold."""

import json
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from devenv.backends import archives, network
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.commands import Argv, CommandError, run
from devenv.backends.tools import tool
from devenv.errors import DevenvError

# In crane's errors. It has tried a few times itself when a connection is refused.
MAY_PASS = re.compile(
    r"status code (408|429|5\d\d)|TOOMANYREQUESTS|UNAVAILABLE|timeout|connection reset|unexpected EOF"
)
# Made in every image's root, so that something can be mounted there.
MOUNT_POINTS = ("proc", "dev", "devenv")


def registry_of(reference: str) -> str:
    host, slash, _ = reference.partition("/")
    return host if slash and ("." in host or ":" in host or host == "localhost") else "docker.io"


@dataclass(frozen=True)
class UnpackedImage:
    artifact: Artifact

    @property
    def root(self) -> Path:
        return self.artifact.path / "root"

    @property
    def entrypoint(self) -> list[str]:
        return self._configured("Entrypoint")

    @property
    def environment(self) -> dict[str, str]:
        return dict(entry.partition("=")[::2] for entry in self._configured("Env"))

    def _configured(self, key: str) -> list[str]:
        return list(json.loads((self.artifact.path / "config.json").read_text())["config"].get(key) or [])


@dataclass(frozen=True)
class Registry:
    cache: Path
    platform: str

    def digest(self, reference: str) -> str:
        return self._crane(reference, "digest").strip()

    def unpacked(self, reference: str, digest: str) -> UnpackedImage:
        folder = self.cache / "image-roots" / fingerprint(digest, self.platform)
        pinned = f"{reference.partition('@')[0]}@{digest}"
        return UnpackedImage(Artifact(reference, folder, partial(self._unpack, pinned)))

    def _unpack(self, reference: str, folder: Path) -> None:
        (folder / "config.json").write_text(self._crane(reference, "config"))
        self._crane(reference, "export", folder / "root.tar")
        archives.extract(folder / "root.tar", folder / "root")
        (folder / "root.tar").unlink()
        for name in MOUNT_POINTS:
            (folder / "root" / name).mkdir(exist_ok=True)

    def _crane(self, reference: str, verb: str, *more: Path) -> str:
        hint = "Check CONTAINER_REGISTRY, your proxy and your registry login; see docs/controllers.md."
        return crane(self.cache, verb, reference, *more, f"--platform={self.platform}", hint=hint)


def crane(cache: Path, verb: str, reference: str, *more: str | Path, hint: str, output: Path | None = None) -> str:
    """What crane prints, unless that is to go to the file `output`."""
    redirection: Argv = ["sh", "-c", 'exec "$@" >"$0"', output] if output else []
    argv: Argv = [*redirection, tool("crane", cache).ensure(), verb, reference, *more]
    variables = network.variables_for(f"https://{registry_of(reference)}")

    def attempt() -> str:
        try:
            return run(argv, env=variables, timeout=3600)
        except CommandError as error:
            reason = error.output.strip().rpartition("Error: ")[2]
            if MAY_PASS.search(reason):
                raise network.TransientError(reason) from error
            raise DevenvError(f"cannot pull {reference}: {reason}", hint=hint) from error

    try:
        return network.persistently(attempt, f"cannot pull {reference}")
    except network.UnreachableError as error:
        error.hint = hint
        raise
