"""iPXE firmware, built from source by upstream's builder image, and cached by its inputs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from devenv.backends import git
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.containers import Container, Containers, Images, Mount
from devenv.backends.downloads import shown
from devenv.backends.files import copied
from devenv.engine import scope
from devenv.engine.steps import Change, Confirm, Step, Work
from devenv.errors import UsageError
from devenv.model.lab import IPXE_TLS_PORT
from devenv.phases import sites
from devenv.phases.controllers.versions import Versions
from devenv.phases.prepare import SLOW_NETWORK_SECONDS
from devenv.phases.site import Part, Site

if TYPE_CHECKING:
    from devenv.backends.certificates import KeyPair

BUILDER = "IPXE_BUILDER"
OUTPUT = "/shared/custom_ipxe_firmware"
# By the name that Ironic serves it under. Its image has wanted the last one since 35.0.
FIRMWARE = {"undionly.kpxe": "undionly.kpxe", "snponly.efi": "snponly.efi", "snponly-x86_64.efi": "snponly.efi"}


class IpxeBuild(Part):
    """Its step `ipxe` ends when the firmware is in the cache."""

    def __init__(self, site: Site) -> None:
        self._site, self._settings = site, site.settings
        self._versions = Versions(site)
        self._key = f"{site.settings.devenv_ipxe_repo} {site.settings.ipxe_release_branch}"

    @property
    def certificate(self) -> "KeyPair":
        from devenv.backends.certificates import KeyPair

        return KeyPair(self._settings.ipxe_cert_file, self._settings.ipxe_key_file, for_ipxe=True)

    @property
    def artifact(self) -> Artifact:
        settings, source = self._settings, self._source()
        builder = settings.local_images.get(BUILDER)
        inputs = [git.Checkout(folder).revision() for folder in (source, builder) if folder]
        inputs += [settings.ipxe_builder_image, repr(self._variables())]
        inputs += [self.certificate.pem] * settings.ipxe_enable_tls
        return Artifact("iPXE", settings.devenv_cache_dir / "ipxe" / fingerprint(*inputs), self._build)

    def installed(self, folder: Path) -> Iterator[Change]:
        built = self.artifact.path
        for name, source in FIRMWARE.items():
            yield from copied(built / source, folder / name)

    def steps(self) -> Iterator[Step]:
        if self._settings.build_ipxe:
            yield Step("ipxe-source", "prepare", self._cloned, ("packages",), SLOW_NETWORK_SECONDS)
            # The certificate is the lab's own, so with TLS there is nothing to build before the lab has a folder.
            phase, needs = ("configure", "folder") if self._settings.ipxe_enable_tls else ("prepare", "engine")
            yield Step("ipxe", phase, self._built, ("ipxe-source", needs), SLOW_NETWORK_SECONDS)

    def refuse(self) -> None:
        folder = self._settings.ipxe_source_dir
        if self._settings.build_ipxe and folder.exists() and not (folder / "src/Makefile").is_file():
            raise UsageError(f"IPXE_SOURCE_DIR={folder} is not iPXE's source: it has no src/Makefile")

    def refuse_without_a_lab(self) -> None:
        if self._settings.ipxe_enable_tls and not (self.certificate.pem or self._site.layout.services.is_dir()):
            raise UsageError(
                "with IPXE_ENABLE_TLS the firmware holds the boot server's certificate, and there is none yet",
                hint="`devenv up` with BUILD_IPXE=true makes both. Or set IPXE_CERT_FILE and IPXE_KEY_FILE.",
            )

    def notices(self) -> Iterator[str]:
        settings = self._settings
        if settings.build_ipxe and settings.ipxe_source_dir.exists():
            for name in "IPXE_SOURCE_FORCE_UPDATE", "IPXE_RELEASE_BRANCH", "DEVENV_IPXE_REPO":
                if name in settings.given:
                    yield f"{name} has no effect: {settings.ipxe_source_dir} is used as it is"

    def _source(self) -> Path | None:
        """None for a clone that is yet to be made."""
        if self._settings.ipxe_source_dir.exists():
            return self._settings.ipxe_source_dir
        commit = self._versions.known(self._key)
        return self._clone(commit).path / "tree" if commit and self._clone(commit).ready else None

    def _clone(self, commit: str) -> Artifact:
        return git.clone(self._settings.devenv_cache_dir, self._settings.devenv_ipxe_repo, commit)

    def _cloned(self) -> Work:
        settings, versions = self._settings, self._versions
        if settings.ipxe_source_dir.exists():
            return
        ask = partial(git.remote_commit, settings.devenv_ipxe_repo, settings.ipxe_release_branch)
        if settings.ipxe_source_force_update:
            yield Confirm(partial(versions.refresh, self._key, ask))
        if self._source() is None:
            what = f"a clone of {shown(settings.devenv_ipxe_repo)} in the cache"
            yield Change("create", what, lambda: self._clone(versions.resolve(self._key, ask)).ensure())
        if self._site.ledger.fact("settings"):
            yield Confirm(lambda: versions.record({self._key: versions.resolve(self._key, ask)}))

    def _built(self) -> Work:
        from devenv.backends.certificates import KeyPair, authority, issued

        settings = self._settings
        if settings.ipxe_enable_tls:
            issuer = KeyPair(settings.ipxe_cacert_file, settings.ipxe_cakey_file, for_ipxe=True)
            yield from authority(issuer, "iPXE CA")
            yield from issued(self.certificate, issuer, "ipxe", hosts=[str(self._site.lab.ironic_address)])
        if not (artifact := self.artifact).ready:
            yield Change("create", "iPXE in the cache", artifact.ensure)

    def _variables(self) -> dict[str, str]:
        settings = self._settings
        switches = {"IPXE_ENABLE_TLS": settings.ipxe_enable_tls, "IPXE_ENABLE_IPV6": settings.ipxe_enable_ipv6}
        chain = {"IPXE_CHAIN_HOST": settings.ironic_host, "IPXE_TLS_PORT": str(IPXE_TLS_PORT)}
        return {name: str(on).lower() for name, on in switches.items()} | (chain if settings.ipxe_enable_tls else {})

    def _image(self, store: Images) -> str:
        settings = self._settings
        if folder := settings.local_images.get(BUILDER):
            store.build(folder, "localhost/devenv/ipxe-builder:latest", arguments=settings.proxies)
            return "localhost/devenv/ipxe-builder:latest"
        if store.id(settings.ipxe_builder_image) is None:
            store.pull(settings.ipxe_builder_image, platform=settings.local_container_platform)
        return settings.ipxe_builder_image

    def _build(self, folder: Path) -> None:
        from devenv.phases.host.resources import CONTAINERS

        site, engine, source = self._site, self._site.engine(), self._source()
        assert source
        # Without its repository, in which iPXE's Makefile would look for a tag, and fail if it is shallow.
        mounts = [Mount(source / "src", "/shared/ipxe-source/src", read_only=True)]
        if self._settings.ipxe_enable_tls:
            mounts.append(Mount(self.certificate.certificate, "/certs/ipxe/tls.crt", read_only=True))
        image, containers = self._image(Images(engine)), Containers(engine, site.label)
        name = f"ipxe-builder-{site.label}"  # Several labs may build at once.
        if sites.is_up(site.ledger):
            site.ledger.claim(CONTAINERS, site.label, runtime=engine.runtime, socket=str(engine.socket))
        scope.activity(f"building iPXE from {source}")
        try:
            containers.replace(Container(name, image, env=self._variables(), mounts=tuple(mounts), host_network=True))
            containers.wait(name, timeout=SLOW_NETWORK_SECONDS)
            for output in set(FIRMWARE.values()):
                (folder / output).write_bytes(containers.read(name, f"{OUTPUT}/{output}"))
        finally:
            containers.remove(name, grace=0)
