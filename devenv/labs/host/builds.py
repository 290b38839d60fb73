"""Images built from a checkout's own Dockerfile. The checkout is only ever read."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from devenv.backends import git
from devenv.backends.cache import fingerprint
from devenv.backends.files import File
from devenv.components.controllers.sources import Source
from devenv.components.versions import Clone
from devenv.core import Context, InContext
from devenv.engine import Change, Record, Work
from devenv.errors import UsageError
from devenv.labs.host.part import Build
from devenv.labs.host.runtime import Runtime

IMAGE_NAME = re.compile(r"[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*")


def local_build(context: Context, runtime: Runtime, name: str, folder: Path) -> Build:
    return (IronicBuild if name == "IRONIC" else CheckoutBuild)(context, runtime, name, folder)


@dataclass
class CheckoutBuild(InContext, Build):
    """`name` is what precedes _IMAGE in the settings."""

    runtime: Runtime
    name: str
    folder: Path

    def __post_init__(self) -> None:
        super().__post_init__()
        short_name = self._named_after.name.lower()
        if not IMAGE_NAME.fullmatch(short_name):
            short_name = re.sub(r"[^a-z0-9]+", "-", short_name).strip("-") or "image"
        self.reference = f"localhost/devenv/{fingerprint(self.name, str(self._named_after))[:8]}/{short_name}:latest"

    @property
    def code(self) -> Path | None:
        """None for a clone that is yet to be made."""
        return self.folder

    @property
    def revision(self) -> str:
        """Changes with every edit."""
        if self.code is None:
            return ""
        checkouts = map(git.Checkout, (self.code, *self._additions().values()))
        return fingerprint(repr(self._arguments(self.code)), *(checkout.revision() for checkout in checkouts))

    def validate(self) -> None:
        if self.code and not (self.code / "Dockerfile").is_file():
            raise UsageError(f"cannot build {self.name}_IMAGE: there is no {self.code / 'Dockerfile'}")

    def changes(self) -> Work:
        yield from self._ensure_cloned()
        if not self.runtime.answers or any(self._note(self.revision).changes()):
            yield Change("create", f"image {self.reference.rpartition('/')[2]} from {self.code or 'it'}", self._run)

    def warnings(self) -> Iterator[str]:
        runtime = self.runtime
        if runtime.answers and runtime.store.id(self.reference) and any(self._note(self.revision).changes()):
            yield f"{self.name}_IMAGE's checkout has changed since it was built: run `devenv up`"

    @property
    def _named_after(self) -> Path:
        """Upstream names an image after the folder that it is built from."""
        return self.folder

    def _ensure_cloned(self) -> Work:
        yield from ()

    def _arguments(self, code: Path) -> dict[str, str]:
        return {}

    def _additions(self) -> dict[str, Path]:
        """Other checkouts that the build needs, by their place in its folder. It installs their last commit."""
        return {}

    def _note(self, revision: str) -> File:
        """Says what the engine's image was built from."""
        path = self.settings.devenv_cache_dir / "images/built" / fingerprint(self.reference)
        return File(path, f"{revision} {self.runtime.store.id(self.reference)}\n")

    def _run(self) -> None:
        code, revision = self.code, self.revision
        assert code
        with self._context(code) as folder:
            arguments = self._arguments(code) | self.settings.proxies
            self.runtime.store.build(folder, self.reference, arguments=arguments)
        self._note(revision).write()

    @contextlib.contextmanager
    def _context(self, code: Path) -> Iterator[Path]:
        if not self._additions():
            yield code
            return
        with tempfile.TemporaryDirectory(prefix="devenv-build-") as scratch:
            shutil.copytree(code, scratch, symlinks=True, dirs_exist_ok=True)
            for place, checkout in self._additions().items():
                target = Path(scratch, place)
                if target.parent.is_symlink():  # It may lead into the user's own folders.
                    target.parent.unlink()
                git.Checkout(checkout).copy_with_edits_committed(target)
            yield Path(scratch)


class IronicBuild(CheckoutBuild):
    """ironic-image: the user's checkout, or else a clone. IRONIC_FROM_SOURCE adds Ironic's and sushy's checkouts."""

    @cached_property
    def _clone(self) -> Clone | None:
        settings = self.settings
        if self.folder.exists() or "IRONIC_LOCAL_IMAGE" in settings.given:
            return None
        ref = settings.ironic_image_branch if settings.ironic_image_commit == "HEAD" else settings.ironic_image_commit
        return Clone(self.context, settings.ironic_image_repo, ref)

    @property
    def code(self) -> Path | None:
        return self._clone.folder if self._clone else self.folder

    def validate(self) -> None:
        super().validate()
        if not self._clone:
            git.Checkout(self.folder).require_commit("IRONIC_IMAGE_COMMIT", self.settings.ironic_image_commit)

    def _ensure_cloned(self) -> Work:
        if self._clone:
            yield from self._clone.ensure_fetched()
            yield Record(self._clone.record)

    def _sources(self) -> dict[str, Path]:
        settings = self.settings
        named = {"IRONIC_SOURCE": settings.ironic_source, "SUSHY_SOURCE": settings.sushy_source}
        return {argument: folder for argument, folder in named.items() if folder and settings.ironic_from_source}

    def _additions(self) -> dict[str, Path]:
        return {f"sources/{argument.lower()}": folder for argument, folder in self._sources().items()}

    def _arguments(self, code: Path) -> dict[str, str]:
        install_type = {"INSTALL_TYPE": "source"} if self.settings.ironic_from_source else {}
        return install_type | {argument: argument.lower() for argument in self._sources()}


@dataclass
class ControllerBuild(CheckoutBuild):
    source: Source

    @property
    def _named_after(self) -> Path:
        """Cluster API's checkout makes three images, so its folder's name cannot serve for all."""
        controller = self.source.controller
        return self.folder / controller.image_name if controller.project == "capi" else self.folder

    @property
    def code(self) -> Path | None:
        return self.source.checkout.folder if self.source.checkout else None

    def warnings(self) -> Iterator[str]:
        yield from ()  # Its pod tells, and names `reload`.

    def _ensure_cloned(self) -> Work:
        return self.source.ensure_cloned()

    def _arguments(self, code: Path) -> dict[str, str]:
        """Cluster API's Dockerfile leaves these to its Makefile."""
        if self.source.controller.project != "capi":
            return {}
        makefile = (code / "Makefile").read_text() if (code / "Makefile").is_file() else ""
        values = dict(re.findall(r"^(GO_VERSION|GO_CONTAINER_IMAGE) \?= *(\S+)", makefile, re.MULTILINE))
        builder = values.get("GO_CONTAINER_IMAGE", "").replace("$(GO_VERSION)", values.get("GO_VERSION", ""))
        return {
            "builder_image": builder,
            "ARCH": self.settings.local_container_platform.split("/")[-1],
            "package": f"./{self.source.package.relative_to(code)}",
        }
