"""Where a controller's code and manifest come from: the user's checkout, a clone of ours, or the train's release."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from devenv.backends import commands, git
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.downloads import download, shown
from devenv.backends.tools import tool
from devenv.components.versions import Clone
from devenv.core import Context, InContext
from devenv.engine import Change, Work
from devenv.errors import DevenvError, InterruptError, UsageError
from devenv.model.controllers import BMO, Controller

# Controllers of one project can share a Checkout, so that git is asked once.
Checkouts = Callable[[Path], git.Checkout]

METADATA = "metadata.yaml"
NOT_IN_MANIFESTS = (".go", "go.mod", "go.sum", ".md")
BUILD_SETTINGS = ("{}_RUN_LOCAL", "BUILD_{}_LOCALLY")


class Source(InContext):
    def __init__(
        self, context: Context, controller: Controller, checkouts: Checkouts = git.Checkout, *, as_of: str = ""
    ) -> None:
        """`as_of` is a revision of the checkout, for one who wants only what was built from that."""
        super().__init__(context)
        self._checkouts, self._as_of = checkouts, as_of
        self.controller = controller
        self._cache, self._train = self.settings.devenv_cache_dir, self.lab.train
        self._release = self._train.release(controller.project)
        self._clone = Clone(context, self._value("{}REPO"), self._ref)
        self._checkout: git.Checkout | None = None
        self.version = self._release.version
        self.image = self._train.image(controller)
        self.binary: Path | None = getattr(self.settings, f"{controller.name}_binary", None)

    @cached_property
    def kind(self) -> Literal["checkout", "clone", "release"]:
        is_cloned = bool(self._clone_settings)
        has_folder = self._folder.is_dir() or (self.setting("{}PATH") in self.settings.given and not is_cloned)
        if has_folder and (self._is_built or self.binary):
            return "checkout"
        return "clone" if self._is_built or is_cloned else "release"

    @property
    def is_configured(self) -> bool:
        """Whether the user said anything about where it comes from."""
        return bool(self.binary) or self.kind != "release" or bool(self.given("{}RELEASE", self.image_setting))

    @property
    def image_setting(self) -> str:
        return "BARE_METAL_OPERATOR_IMAGE" if self.controller is BMO else self.setting("{}_IMAGE")

    @property
    def checkout(self) -> git.Checkout | None:
        """None for a published release, and for a clone that is not fetched yet. `main` has only clones."""
        if self._checkout is None:
            if self.kind == "checkout":
                self._checkout = self._checkouts(self._folder)
            elif self._is_cloned and (folder := self._clone.folder):
                self._checkout = self._checkouts(folder)
        return self._checkout

    @property
    def package(self) -> Path:
        """The folder of its main package and its `config`, in the checkout."""
        assert self.checkout
        folders = [self.checkout.folder / name for name in self.controller.folders]
        return next((folder for folder in folders if (folder / "config").is_dir()), folders[-1])

    @property
    def manifest(self) -> Path:
        return self._assets.path / self.controller.asset

    @property
    def metadata(self) -> Path:
        """clusterctl's list of release series. Only providers have one."""
        return self._assets.path / METADATA

    @property
    def url(self) -> str:
        """What must be in reach to get the manifest."""
        if self._is_cloned:
            return str(self._value("{}REPO"))
        return self._train.asset_url(self.controller.project, self.controller.asset)

    @property
    def has_code(self) -> bool:
        return self.checkout is not None or not self._is_cloned

    @property
    def is_fetched(self) -> bool:
        return self.has_code and self._assets.ready

    def ensure_cloned(self) -> Work:
        if not self.has_code:
            yield from self._clone.ensure_fetched()

    def ensure_fetched(self) -> Work:
        yield from self.ensure_cloned()
        if not self.is_fetched:
            yield Change("create", f"{self.controller.name}'s manifest in the cache", lambda: self._assets.ensure())

    def record(self) -> None:
        if self._is_cloned:
            self._clone.record()

    @property
    def checkout_revision(self) -> str:
        """Changes with every edit of the checkout. It is empty if there is no checkout."""
        return self._as_of or (self.checkout.revision() if self.checkout else "")

    def describe(self) -> str:
        if self.kind == "checkout":
            return f"checkout {self._folder}"
        return f"clone of {shown(self._clone.key)}" if self._is_cloned else f"release {self._release.ref}"

    def validate(self) -> None:
        if self.kind != "checkout" or not self.checkout:
            return
        if not (self.package / self.controller.kustomization).is_dir():
            raise UsageError(
                f"{self.setting('{}PATH')}={self._folder} is not a checkout of {self.controller.name}: "
                f"{self.package / self.controller.kustomization} does not exist"
            )
        self.checkout.require_commit(self.setting("{}COMMIT"), self._value("{}COMMIT"))

    def warnings(self) -> Iterator[str]:
        if self.kind == "checkout":
            only_bmos = ["{}RELEASEBRANCH"] if self.controller is BMO else []
            for name in self.given("{}REPO", "{}_BASE_URL", "{}BRANCH", *only_bmos):
                yield f"{name} has no effect: {self._folder} is used as it is"

    def setting(self, pattern: str) -> str:
        return pattern.format(self.controller.project.upper())

    def given(self, *patterns: str) -> list[str]:
        """Those of the project's settings that the user set."""
        return [name for name in map(self.setting, patterns) if name in self.settings.given]

    def _value(self, pattern: str) -> Any:
        return getattr(self.settings, self.setting(pattern).lower(), None)

    @property
    def _local_image(self) -> Path | None:
        return self.settings.local_images.get(self.image_setting.removesuffix("_IMAGE"))

    @property
    def _folder(self) -> Path:
        return self._local_image or Path(self._value("{}PATH"))

    @property
    def _is_built(self) -> bool:
        return bool(self._local_image) or any(map(self._value, BUILD_SETTINGS))

    @property
    def _clone_settings(self) -> list[str]:
        """Those that ask for other code than the release's. Another repository's releases are still releases."""
        asked = {"{}REPO": self.given("{}REPO"), "{}BRANCH": self._value("{}BRANCH")}
        asked["{}COMMIT"] = self._value("{}COMMIT") != "HEAD"
        return [self.setting(pattern) for pattern, is_asked in asked.items() if is_asked]

    @property
    def _is_cloned(self) -> bool:
        return self.kind == "clone" or (self.kind == "release" and not self._release.is_published)

    @property
    def _ref(self) -> str:
        commit = self._value("{}COMMIT")
        return str(commit if commit != "HEAD" else self._value("{}BRANCH") or self._release.ref)

    @property
    def _assets(self) -> Artifact:
        if checkout := self.checkout:
            key = fingerprint(str(checkout.folder), checkout.revision(ignoring=NOT_IN_MANIFESTS))
            build = self._kustomize
        else:
            key, build = fingerprint(self.url), self._download
        name = self.controller.name
        return Artifact(f"{name}'s manifest", self._cache / "manifests" / f"{name}-{key}", build)

    def _kustomize(self, folder: Path) -> None:
        assert self.checkout
        kustomize = tool("kustomize", self._cache).ensure()
        text = commands.run([kustomize, "build", self.package / self.controller.kustomization])
        (folder / self.controller.asset).write_text(text)
        if (metadata := self.checkout.folder / METADATA).exists():
            (folder / METADATA).write_bytes(metadata.read_bytes())

    def _download(self, folder: Path) -> None:
        try:
            for asset in [self.controller.asset, *([METADATA] if self.controller.provider else [])]:
                download(self._train.asset_url(self.controller.project, asset), folder / asset)
        except InterruptError:
            raise
        except DevenvError as error:
            hint = f"Set DEVENV_RELEASES_URL to a mirror, or use a checkout: {self.setting('{}_RUN_LOCAL')}=true."
            raise DevenvError(error.message, hint=hint) from error
