"""The three ways to a controller's program: the user's binary, a build of a checkout, or the published image."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from devenv.backends import cache_use, go
from devenv.backends.cache import fingerprint
from devenv.backends.files import File, stamp
from devenv.backends.registry import Registry, UnpackedImage
from devenv.components.controllers.sources import Source
from devenv.components.versions import Versions
from devenv.engine import Change, Work
from devenv.errors import DevenvError, UsageError

# From 0.14, BMO loads its Ironic provisioner as a Go plugin.
PLUGIN_PACKAGE, PLUGIN, PLUGIN_FOLDER = "pkg/provisioner/ironic/plugin", "ironic-provisioner.so", "plugins"


@dataclass(frozen=True)
class Executable:
    """`path` is as the host sees it. With a `root`, the program runs in that."""

    path: Path
    root: Path | None = None
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def plugins(self) -> Path:
        return self.root / PLUGIN_FOLDER if self.root else self.path.parent


class Program(ABC):
    def __init__(self, source: Source) -> None:
        self._source = source
        self._name = source.controller.name
        self.settings = source.settings
        self._versions = Versions(source.context)

    @property
    @abstractmethod
    def revision(self) -> str:
        """Changes when the program would."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def executable(self, command: list[str]) -> Executable:
        """`command` is the manifest's."""

    @property
    def is_fetched(self) -> bool:
        return True

    @property
    def last_built(self) -> str:
        """The revision of the checkout from which the cache has a build, which another lab may have made."""
        return ""

    def ensure_fetched(self) -> Work:
        yield from ()

    def ensure_renewed(self) -> Work:
        """For a reload."""
        return self.ensure_fetched()

    def validate(self) -> None:  # noqa: B027
        """Raise for what is known to go wrong."""

    def record(self) -> None:  # noqa: B027
        """Make the lab keep what was resolved."""


def choose_program(source: Source) -> Program:
    if source.binary:
        return GivenBinary(source, source.binary)
    return PublishedImage(source) if source.kind == "release" else Build(source)


class GivenBinary(Program):
    def __init__(self, source: Source, path: Path) -> None:
        super().__init__(source)
        self._path = path

    @property
    def revision(self) -> str:
        return stamp(self._path)

    def describe(self) -> str:
        return f"binary {self._path}, manifest of {self._source.describe()}"

    def executable(self, command: list[str]) -> Executable:
        return Executable(self._path)

    def validate(self) -> None:
        if not (self._path.is_file() and os.access(self._path, os.X_OK)):
            raise UsageError(f"{self._name.upper()}_BINARY={self._path} is not an executable file")


class Build(Program):
    """One folder for each checkout, so that a day of edits does not fill the cache."""

    @property
    def revision(self) -> str:
        return self._source.checkout_revision

    def describe(self) -> str:
        return self._source.describe()

    def executable(self, command: list[str]) -> Executable:
        return Executable(self._folder / self._name)

    @property
    def is_fetched(self) -> bool:
        return self._source.has_code and (self._folder / self._name).exists() and not any(self._built_from.changes())

    @property
    def last_built(self) -> str:
        return path.read_text() if (path := self._folder / "revision").exists() else ""

    def ensure_fetched(self) -> Work:
        if not self.is_fetched:
            yield from self.ensure_renewed()

    def ensure_renewed(self) -> Work:
        """Go alone knows of the edits to a module that go.mod or go.work takes from another folder."""
        yield Change("create", f"a build of {self._name}", self._build)

    def validate(self) -> None:
        if not self.is_fetched:
            go.require_go(self._name)

    @property
    def _folder(self) -> Path:
        folder = self.settings.devenv_cache_dir / "builds" / f"{self._name}-{fingerprint(str(self._source.package))}"
        cache_use.hold(folder, f"builds/{self._name}")
        return folder

    @property
    def _built_from(self) -> File:
        return File(self._folder / "revision", self.revision)

    def _build(self) -> None:
        built_from, package = self._built_from, self._source.package
        self._folder.mkdir(parents=True, exist_ok=True)
        if has_plugin := (package / PLUGIN_PACKAGE).is_dir():
            built_from.path.unlink(missing_ok=True)  # The second build may fail, and leave a pair that does not match.
            go.build(package / PLUGIN_PACKAGE, self._folder / PLUGIN, cgo=True, plugin=True)
        go.build(package, self._folder / self._name, cgo=has_plugin)
        built_from.write()


class PublishedImage(Program):
    @property
    def revision(self) -> str:
        return self._versions.known(self._source.image) or ""

    def describe(self) -> str:
        return f"image {self._source.image.partition('@')[0]}@{self.revision}"

    def executable(self, command: list[str]) -> Executable:
        image = self._image(self.revision)
        program = (command or image.entrypoint or [""])[0]
        if not (path := image.root / program.lstrip("/")).is_file():
            raise DevenvError(f"the image {self._source.image} has no program {program}".strip())
        return Executable(path, image.root, image.environment)

    @property
    def is_fetched(self) -> bool:
        return bool(self.revision) and self._image(self.revision).artifact.ready

    def ensure_fetched(self) -> Work:
        if not self.is_fetched:
            yield Change("create", f"{self._source.image} in the cache", self._pull)

    def record(self) -> None:
        self._versions.record(self._source.image)

    @property
    def _registry(self) -> Registry:
        return Registry(self.settings.devenv_cache_dir, self.settings.local_container_platform)

    def _image(self, digest: str) -> UnpackedImage:
        return self._registry.unpacked(self._source.image, digest)

    def _pull(self) -> None:
        reference = self._source.image
        digest = self._versions.resolve(reference, partial(self._registry.digest, reference))
        self._image(digest).artifact.ensure()
