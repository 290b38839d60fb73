"""iPXE firmware, built from source by upstream's builder image, and cached by its inputs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from devenv.backends import git
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.certificates import KeyPair, ensure_authority, ensure_issued
from devenv.backends.files import ensure_copied
from devenv.components.prepare import SLOW_NETWORK_SECONDS
from devenv.components.versions import Clone
from devenv.core import Part, Steps, facts, kinds
from devenv.engine import Change, Record, Step, Work, scope
from devenv.errors import UsageError
from devenv.model.lab import IPXE_TLS_PORT

if TYPE_CHECKING:
    from devenv.backends.containers import Engine, Images

BUILDER = "IPXE_BUILDER"
OUTPUT = "/shared/custom_ipxe_firmware"
# By the name that Ironic serves it under. Its image has wanted the last one since 35.0.
FIRMWARE = {"undionly.kpxe": "undionly.kpxe", "snponly.efi": "snponly.efi", "snponly-x86_64.efi": "snponly.efi"}


@dataclass
class IpxeBuild(Part):
    """Its step `ipxe` ends when the firmware is in the cache."""

    engine: Callable[[], "Engine"]

    @property
    def certificate(self) -> KeyPair:
        return KeyPair(self.settings.ipxe_cert_file, self.settings.ipxe_key_file, for_ipxe=True)

    @property
    def artifact(self) -> Artifact:
        settings, source = self.settings, self._source()
        builder = settings.local_images.get(BUILDER)
        inputs = [git.Checkout(folder).revision() for folder in (source, builder) if folder]
        inputs += [settings.ipxe_builder_image, repr(self._variables())]
        inputs += [self.certificate.pem] if settings.ipxe_enable_tls else []
        return Artifact("iPXE", settings.devenv_cache_dir / "ipxe" / fingerprint(*inputs), self._build)

    def ensure_installed(self, folder: Path) -> Iterator[Change]:
        built = self.artifact.path
        for name, source in FIRMWARE.items():
            yield from ensure_copied(built / source, folder / name)

    def steps(self) -> Iterator[Step]:
        if self.settings.build_ipxe:
            yield Step("ipxe-source", "prepare", self._ensure_cloned, (Steps.PACKAGES,), SLOW_NETWORK_SECONDS)
            # The certificate is the lab's own, so with TLS there is nothing to build before the lab has a folder.
            phase = "configure" if self.settings.ipxe_enable_tls else "prepare"
            needs = ("ipxe-source", Steps.FOLDER) if self.settings.ipxe_enable_tls else ("ipxe-source",)
            yield Step(Steps.IPXE, phase, self._ensure_built, needs, SLOW_NETWORK_SECONDS, after=(Steps.ENGINE,))

    def validate(self) -> None:
        folder = self.settings.ipxe_source_dir
        if self.settings.build_ipxe and folder.exists() and not (folder / "src/Makefile").is_file():
            raise UsageError(f"IPXE_SOURCE_DIR={folder} is not iPXE's source: it has no src/Makefile")

    def require_certificate(self) -> None:
        if self.settings.ipxe_enable_tls and not (self.certificate.pem or self.layout.services.is_dir()):
            raise UsageError(
                "with IPXE_ENABLE_TLS the firmware holds the boot server's certificate, and there is none yet",
                hint="`devenv up` with BUILD_IPXE=true makes both. Or set IPXE_CERT_FILE and IPXE_KEY_FILE.",
            )

    def notices(self) -> Iterator[str]:
        settings = self.settings
        if settings.build_ipxe and settings.ipxe_source_dir.exists():
            for name in "IPXE_SOURCE_FORCE_UPDATE", "IPXE_RELEASE_BRANCH", "DEVENV_IPXE_REPO":
                if name in settings.given:
                    yield f"{name} has no effect: {settings.ipxe_source_dir} is used as it is"

    @cached_property
    def _clone(self) -> Clone:
        return Clone(self.context, self.settings.devenv_ipxe_repo, self.settings.ipxe_release_branch)

    def _source(self) -> Path | None:
        """None for a clone that is yet to be made."""
        return self.settings.ipxe_source_dir if self.settings.ipxe_source_dir.exists() else self._clone.folder

    def _ensure_cloned(self) -> Work:
        if not self.settings.ipxe_source_dir.exists():
            if self.settings.ipxe_source_force_update:
                yield Record(self._clone.refresh)
            yield from self._clone.ensure_fetched()
            yield Record(self._clone.record)

    def _ensure_built(self) -> Work:
        settings = self.settings
        if settings.ipxe_enable_tls:
            issuer = KeyPair(settings.ipxe_cacert_file, settings.ipxe_cakey_file, for_ipxe=True)
            yield from ensure_authority(issuer, "iPXE CA")
            yield from ensure_issued(self.certificate, issuer, "ipxe", hosts=[str(self.lab.ironic_address)])
        if not (artifact := self.artifact).ready:
            yield Change("create", "iPXE in the cache", artifact.ensure)

    def _variables(self) -> dict[str, str]:
        settings = self.settings
        switches = {"IPXE_ENABLE_TLS": settings.ipxe_enable_tls, "IPXE_ENABLE_IPV6": settings.ipxe_enable_ipv6}
        chain = {"IPXE_CHAIN_HOST": settings.ironic_host, "IPXE_TLS_PORT": str(IPXE_TLS_PORT)}
        return {name: str(on).lower() for name, on in switches.items()} | (chain if settings.ipxe_enable_tls else {})

    def _image(self, store: "Images") -> str:
        settings = self.settings
        if folder := settings.local_images.get(BUILDER):
            store.build(folder, "localhost/devenv/ipxe-builder:latest", arguments=settings.proxies)
            return "localhost/devenv/ipxe-builder:latest"
        if store.id(settings.ipxe_builder_image) is None:
            store.pull(settings.ipxe_builder_image, platform=settings.local_container_platform)
        return settings.ipxe_builder_image

    def _build(self, folder: Path) -> None:
        from devenv.backends.containers import Container, Containers, Images, Mount

        engine, source = self.engine(), self._source()
        assert source
        # Without its repository, in which iPXE's Makefile would look for a tag, and fail if it is shallow.
        mounts = [Mount(source / "src", "/shared/ipxe-source/src", read_only=True)]
        if self.settings.ipxe_enable_tls:
            mounts.append(Mount(self.certificate.certificate, "/certs/ipxe/tls.crt", read_only=True))
        image, containers = self._image(Images(engine)), Containers(engine, self.lab_id)
        name = f"ipxe-builder-{self.lab_id}"  # Several labs may build at once.
        if facts.is_up(self.ledger):
            self.ledger.claim(kinds.CONTAINERS, self.lab_id, engine.address)
        scope.activity(f"building iPXE from {source}")
        try:
            containers.replace(Container(name, image, env=self._variables(), mounts=tuple(mounts), host_network=True))
            containers.wait(name, timeout=SLOW_NETWORK_SECONDS)
            for output in set(FIRMWARE.values()):
                (folder / output).write_bytes(containers.read(name, f"{OUTPUT}/{output}"))
        finally:
            containers.remove(name, grace=0)
