"""clusterctl: getting it, and installing providers from a local folder."""

import contextlib
import functools
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from devenv.backends import commands
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.downloads import NotPublishedError, download, shown
from devenv.backends.tools import Tool
from devenv.config.trains import series_of
from devenv.errors import DevenvError

OFFLINE = {"CLUSTERCTL_DISABLE_VERSIONCHECK": "true"}
FLAGS = {
    "CoreProvider": "--core",
    "BootstrapProvider": "--bootstrap",
    "ControlPlaneProvider": "--control-plane",
    "InfrastructureProvider": "--infrastructure",
    "IPAMProvider": "--ipam",
}
GITHUB_ASSET = re.compile(r"https://github\.com/(?P<repository>.+)/releases/download/(?P<tag>[^/]+)/(?P<name>[^/]+)")


def program(cache: Path, version: str, url: str, sha256: str | None) -> Tool:
    """The clusterctl on PATH if it is of that version's series, or else the release's clusterctl."""
    if found := commands.find_program("clusterctl"):
        with contextlib.suppress(commands.CommandError):
            if series_of(commands.run([found, "version", "-o", "short"], env=OFFLINE, timeout=30)) == series_of(
                version
            ):
                return Tool(Path(found), None)
    folder = cache / "tools" / f"clusterctl-{version}-{fingerprint(url, sha256 or '')}"
    return Tool(folder / "clusterctl", Artifact("clusterctl", folder, functools.partial(_fetch, url, sha256)))


def _fetch(url: str, sha256: str | None, folder: Path) -> None:
    sha256 = sha256 or _digest_on_github(url, folder / "release.json")
    try:
        download(url, folder / "clusterctl", sha256=sha256, checksum_url=f"{url}.sha256")
    except NotPublishedError as error:
        if error.url == url:
            raise
        hint = "Set CLUSTERCTL_SHA256, or put that version of clusterctl on your PATH."
        raise DevenvError(f"no checksum is published for {shown(url)}", hint=hint) from error
    (folder / "clusterctl").chmod(0o755)


def _digest_on_github(url: str, scratch: Path) -> str | None:
    """Cluster API publishes no checksums, but GitHub lists one for every file of a release."""
    if not (asset := GITHUB_ASSET.fullmatch(url)):
        return None
    try:
        download(f"https://api.github.com/repos/{asset['repository']}/releases/tags/{asset['tag']}", scratch)
    except DevenvError as error:
        error.hint = (
            "If that is GitHub's rate limit, set GITHUB_TOKEN. "
            "With CLUSTERCTL_SHA256 set, devenv need not ask GitHub for the checksum."
        )
        raise
    return digest_in_release(scratch.read_text(), asset["name"])


def digest_in_release(description: str, name: str) -> str | None:
    digests = {asset["name"]: asset.get("digest") or "" for asset in json.loads(description).get("assets", [])}
    algorithm, _, digest = digests.get(name, "").partition(":")
    return digest if algorithm == "sha256" else None


@dataclass(frozen=True)
class Clusterctl:
    """`config` must give every provider and cert-manager a local file, or clusterctl goes online."""

    path: Path
    config: Path
    kubeconfig: Path
    variables: Mapping[str, str]

    def init(self, providers: Sequence[str]) -> None:
        """Install the providers, each given as an argument that `option` returned."""
        self._run("init", f"--kubeconfig={self.kubeconfig}", *providers)

    def move(self, namespace: str, to: Path) -> None:
        self._run("move", f"--kubeconfig={self.kubeconfig}", f"--to-kubeconfig={to}", f"--namespace={namespace}")

    def components(self, provider: str) -> str:
        """The manifest as `init` would apply it."""
        return self._run("generate", "provider", provider)

    def _run(self, *arguments: str) -> str:
        # clusterctl writes beside the user's own configuration, even when it is given another.
        env = {**self.variables, **OFFLINE, "XDG_CONFIG_HOME": str(self.config.parent)}
        return commands.run([self.path, *arguments, f"--config={self.config}"], env=env, timeout=1500)


def option(provider_type: str, name: str, version: str) -> str:
    return f"{FLAGS[provider_type]}={name}:{version}"
