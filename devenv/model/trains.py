"""The release train that the settings pick, with the versions and images that they override."""

import re
from dataclasses import dataclass

from devenv.config import Settings
from devenv.config.trains import MAIN, pinned, pins
from devenv.errors import UsageError
from devenv.model.controllers import BMO, CAPM3, IPAM, IRSO, Controller

UNRELEASED = ".99"  # Upstream's patch number for whatever is built from a branch.
RELEASE_BRANCH = re.compile(r"release-\d+\.\d+")
NIGHTLY_REGISTRY = "gcr.io/k8s-staging-cluster-api"
IMAGE_SETTINGS = {BMO: "bare_metal_operator_image", CAPM3: "capm3_image", IPAM: "ipam_image", IRSO: "irso_image"}


@dataclass(frozen=True)
class Release:
    """`ref` is a tag or `main`; `version` is what clusterctl is told."""

    ref: str
    version: str

    @property
    def is_published(self) -> bool:
        """Whether the release has manifests to download."""
        return self.ref != MAIN


@dataclass(frozen=True)
class Train:
    settings: Settings

    @property
    def name(self) -> str:
        return self.settings.capm3releasebranch

    def release(self, project: str) -> Release:
        asked: str | None = getattr(self.settings, f"{project}release", None)
        ref = self._capi() if project == "capi" else self._pin(project)
        if asked and not asked.endswith(UNRELEASED) and not (project == "capi" and ref == MAIN):
            ref = asked
        series = (self.settings.pins if self.name == MAIN else pins()[MAIN])["series"]
        return Release(ref, asked or (series + UNRELEASED if ref == MAIN else ref))

    def published_tag(self, project: str) -> str | None:
        """The tag of the image that upstream builds from the code that the settings name, if it builds one."""
        branch, commit = (getattr(self.settings, f"{project}{name}") for name in ("branch", "commit"))
        is_a_fork = f"{project}repo" in self.settings.given or (branch and f"{project}_base_url" in self.settings.given)
        ref = commit if commit != "HEAD" else branch or self.release(project).ref
        # Metal3 builds an image of each release branch too.
        has_an_image = re.fullmatch(r"main|v\d+\.\d+\.\d+(-\w+\.\d+)?", ref) or (
            project != "capi" and RELEASE_BRANCH.fullmatch(ref)
        )
        return str(ref) if has_an_image and not is_a_fork else None

    def image(self, controller: Controller) -> str:
        """The published image, by tag."""
        settings, tag = self.settings, self.published_tag(controller.project) or self.release(controller.project).ref
        if controller.project == "capi":
            is_nightly = tag == MAIN and "DEVENV_CAPI_REGISTRY" not in settings.given
            return f"{NIGHTLY_REGISTRY if is_nightly else settings.devenv_capi_registry}/{controller.image_name}:{tag}"
        if controller is IRSO:
            tag = settings.irso_tag or tag
        chosen: str | None = getattr(settings, IMAGE_SETTINGS[controller])
        return chosen or f"{settings.container_registry}/metal3-io/{controller.image_name}:{tag}"

    def asset_url(self, project: str, asset: str) -> str:
        """The URL of a file of a published release."""
        return self._asset_url(getattr(self.settings, f"{project}_base_url"), self.release(project).ref, asset)

    @property
    def cert_manager(self) -> str:
        return self.settings.cert_manager_release or self._pin("cert_manager")

    @property
    def cert_manager_url(self) -> str:
        return self._asset_url("cert-manager/cert-manager", self.cert_manager, "cert-manager.yaml")

    @property
    def capm3_api(self) -> str:
        return self.settings.capm3_version or self._pin("capm3_api")

    @property
    def ironic_image(self) -> str:
        tag = MAIN if self.name == MAIN else f"release-{self._pin('ironic')}"
        return self.settings.ironic_image or f"{self.settings.container_registry}/metal3-io/ironic:{tag}"

    @property
    def irso_ironic_version(self) -> str:
        return self.settings.irso_ironic_version or self._pin("ironic")

    @property
    def kind(self) -> str:
        return self.settings.kind_version or self._pin("kind")

    @property
    def kind_node_image(self) -> str:
        settings = self.settings
        tag = settings.kind_node_image_version or self._pin("kind_node")
        return settings.kind_node_image or f"{settings.docker_hub_proxy}/kindest/node:{tag}"

    def variables(self) -> dict[str, str]:
        """The variables that scripts read after they source metal3-dev-env's libraries."""
        capi = self.release("capi").version
        return {
            "CAPIRELEASE": capi,
            "CAPI_RELEASE_PREFIX": self.settings.capi_release_prefix or ".".join([*capi.split(".")[:2], ""]),
            "CAPM3RELEASE": self.release("capm3").version,
            "IPAMRELEASE": self.release("ipam").version,
            "CAPM3_VERSION": self.capm3_api,
            "IRONIC_IMAGE": self.ironic_image,
            "IRSO_IRONIC_VERSION": self.irso_ironic_version,
            "KIND_NODE_IMAGE": self.kind_node_image,
            **{setting.upper(): self.image(controller) for controller, setting in IMAGE_SETTINGS.items()},
        }

    def _pin(self, name: str) -> str:
        return pinned(self.settings.pins, name)

    def _asset_url(self, repository: str, tag: str, asset: str) -> str:
        return f"{self.settings.devenv_releases_url.rstrip('/')}/{repository}/releases/download/{tag}/{asset}"

    def _capi(self) -> str:
        settings = self.settings
        if settings.capi_nightly_build:
            return MAIN
        if settings.capirelease or not (prefix := settings.capi_release_prefix):
            return self._pin("capi")
        known = list(dict.fromkeys([self._pin("capi"), *(train["capi"] for train in pins().values())]))
        if matching := [version for version in known if version.startswith(prefix)]:
            return matching[0]
        raise UsageError(
            f"CAPI_RELEASE_PREFIX={prefix} matches none of the pinned releases ({', '.join(sorted(known))})",
            hint="Name the release itself in CAPIRELEASE.",
        )
