"""Images built from a checkout's own Dockerfile. The checkout is only ever read."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from devenv.backends import git
from devenv.backends.cache import fingerprint
from devenv.backends.downloads import shown
from devenv.backends.files import File
from devenv.engine.steps import Change, Work
from devenv.errors import UsageError
from devenv.phases.controllers.sources import Source
from devenv.phases.controllers.versions import Versions

if TYPE_CHECKING:
    from devenv.phases.host.site import HostSite

IMAGE_NAME = re.compile(r"[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*")


def local_build(site: "HostSite", name: str, folder: Path) -> "Build":
    return (IronicBuild if name == "IRONIC" else Build)(site, name, folder)


class Build:
    """The image is named after `folder`, as upstream names it."""

    def __init__(self, site: "HostSite", name: str, folder: Path) -> None:
        self.site, self.name, self.folder = site, name, folder
        short_name = folder.name.lower()
        if not IMAGE_NAME.fullmatch(short_name):
            short_name = re.sub(r"[^a-z0-9]+", "-", short_name).strip("-") or "image"
        self.reference = f"localhost/devenv/{fingerprint(name, str(folder))[:8]}/{short_name}:latest"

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

    def refuse(self) -> None:
        if self.code and not (self.code / "Dockerfile").is_file():
            raise UsageError(f"cannot build {self.name}_IMAGE: there is no {self.code / 'Dockerfile'}")

    def changes(self) -> Work:
        yield from self._cloned()
        if not self.site.runtime.answers or any(self._note(self.revision).changes()):
            yield Change("create", f"image {self.reference.rpartition('/')[2]} from {self.code or 'it'}", self._run)

    def warnings(self) -> Iterator[str]:
        runtime = self.site.runtime
        if runtime.answers and runtime.store.id(self.reference) and any(self._note(self.revision).changes()):
            yield f"{self.name}_IMAGE's checkout has changed since it was built: run `devenv up`"

    def _cloned(self) -> Work:
        yield from ()

    def _arguments(self, code: Path) -> dict[str, str]:
        return {}

    def _additions(self) -> dict[str, Path]:
        """Other checkouts that the build needs, by their place in its folder. It installs their last commit."""
        return {}

    def _note(self, revision: str) -> File:
        """Says what the engine's image was built from."""
        path = self.site.settings.devenv_cache_dir / "images/built" / fingerprint(self.reference)
        return File(path, f"{revision} {self.site.runtime.store.id(self.reference)}\n")

    def _run(self) -> None:
        code, revision = self.code, self.revision
        assert code
        with self._context(code) as folder:
            arguments = self._arguments(code) | self.site.settings.proxies
            self.site.runtime.store.build(folder, self.reference, arguments=arguments)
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


class IronicBuild(Build):
    """ironic-image: the user's checkout, or else a clone. IRONIC_FROM_SOURCE adds Ironic's and sushy's checkouts."""

    def __init__(self, site: "HostSite", name: str, folder: Path) -> None:
        super().__init__(site, name, folder)
        settings = site.settings
        self._ref = (
            settings.ironic_image_branch if settings.ironic_image_commit == "HEAD" else settings.ironic_image_commit
        )
        self._key = f"{settings.ironic_image_repo} {self._ref}"
        self._versions = Versions(site)
        self._is_cloned = not folder.exists() and "IRONIC_LOCAL_IMAGE" not in settings.given

    @property
    def code(self) -> Path | None:
        if not self._is_cloned:
            return self.folder
        if commit := self._versions.known(self._key):
            clone = git.clone(self.site.settings.devenv_cache_dir, self.site.settings.ironic_image_repo, commit)
            return clone.path / "tree" if clone.ready else None
        return None

    def refuse(self) -> None:
        super().refuse()
        checkout, commit = git.Checkout(self.folder), self.site.settings.ironic_image_commit
        if not self._is_cloned and commit != "HEAD" and (checkout.commit_of(commit) or None) != checkout.commit:
            raise UsageError(
                f"IRONIC_IMAGE_COMMIT is {commit}, but {self.folder} is at {checkout.commit[:12] or 'no commit'}",
                hint="devenv never changes your checkout. Check that commit out, or unset the setting.",
            )

    def _cloned(self) -> Work:
        settings, repository = self.site.settings, self.site.settings.ironic_image_repo

        def clone() -> None:
            commit = self._versions.resolve(self._key, partial(git.remote_commit, repository, self._ref))
            git.clone(settings.devenv_cache_dir, repository, commit).ensure()
            if self.site.ledger.fact("settings"):
                self._versions.record()

        if self.code is None:
            yield Change("create", f"a clone of {shown(repository)} in the cache", clone)

    def _sources(self) -> dict[str, Path]:
        settings = self.site.settings
        named = {"IRONIC_SOURCE": settings.ironic_source, "SUSHY_SOURCE": settings.sushy_source}
        return {argument: folder for argument, folder in named.items() if folder and settings.ironic_from_source}

    def _additions(self) -> dict[str, Path]:
        return {f"sources/{argument.lower()}": folder for argument, folder in self._sources().items()}

    def _arguments(self, code: Path) -> dict[str, str]:
        install_type = {"INSTALL_TYPE": "source"} if self.site.settings.ironic_from_source else {}
        return install_type | {argument: argument.lower() for argument in self._sources()}


class ControllerBuild(Build):
    def __init__(self, site: "HostSite", name: str, folder: Path, source: Source) -> None:
        # Cluster API's checkout makes three images, so its folder's name cannot serve for all.
        is_capi = source.controller.project == "capi"
        super().__init__(site, name, folder / source.controller.image_name if is_capi else folder)
        self._source = source

    @property
    def code(self) -> Path | None:
        return self._source.checkout.folder if self._source.checkout else None

    def warnings(self) -> Iterator[str]:
        yield from ()  # Its pod tells, and names `reload`.

    def _cloned(self) -> Work:
        return self._source.cloned()

    def _arguments(self, code: Path) -> dict[str, str]:
        """Cluster API's Dockerfile leaves these to its Makefile."""
        if self._source.controller.project != "capi":
            return {}
        makefile = (code / "Makefile").read_text() if (code / "Makefile").is_file() else ""
        values = dict(re.findall(r"^(GO_VERSION|GO_CONTAINER_IMAGE) \?= *(\S+)", makefile, re.MULTILINE))
        return {
            "builder_image": values.get("GO_CONTAINER_IMAGE", "").replace(
                "$(GO_VERSION)", values.get("GO_VERSION", "")
            ),
            "ARCH": self.site.settings.local_container_platform.split("/")[-1],
            "package": f"./{self._source.package.relative_to(code)}",
        }
