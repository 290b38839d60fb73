"""What CAPM3's scripts/ci-e2e.sh expects of the machine once `make` has run."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from devenv.backends import privileged, tools
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.downloads import download
from devenv.backends.files import remove, stamp
from devenv.backends.tools import Tool
from devenv.components import prepare
from devenv.components.versions import Clone
from devenv.core import Part, Steps, kinds
from devenv.engine import Change, Record, Step, Work
from devenv.errors import HostError
from devenv.labs.host.part import HostPart
from devenv.labs.host.runtime import Runtime

LINKS = Path("/usr/local/bin")
OWN_GO = "/usr/local/go/bin"  # The script looks there too.


@dataclass
class Capm3Suite(HostPart):
    runtime: Runtime
    others: list[Part]

    def packages(self) -> Iterator[str]:
        yield "capm3-suite"

    def validate(self) -> None:
        for name in self._linked:
            if os.path.lexists(LINKS / name) and not self.ledger.owns(kinds.PATH, LINKS / name):
                raise HostError(f"{LINKS / name} is too old for CAPM3's suite, or broken", hint="Update or remove it.")

    def steps(self) -> Iterator[Step]:
        yield prepare.cache_step("suite-tools", (tool.artifact for tool in self._linked.values()), needs=())
        yield Step("suite-checkout", "prepare", self._ensure_checkout, (Steps.PACKAGES,), prepare.SLOW_NETWORK_SECONDS)
        yield Step("suite", "configure", self._ensure_ready, ("suite-tools", Steps.ENGINE, Steps.FOLDER))

    def root_work(self) -> Work:
        for name, tool in self._linked.items():
            if not (LINKS / name).is_symlink() or (LINKS / name).readlink() != tool.path:
                yield Change("create", str(LINKS / name), partial(self._link, LINKS / name, tool.path))

    @cached_property
    def _linked(self) -> dict[str, Tool]:
        """The programs that the user's PATH lacks. The script needs them before it has sourced `lib/`."""
        cache = self.settings.devenv_cache_dir
        wanted = {tool.path.name: tool for part in self.others for tool in part.tools()}
        wanted |= {name: tools.pinned_program(name, cache) for name in ("kind", "kustomize", "go")}
        wanted["kubectl"] = self._kubectl()
        return {name: tool for name, tool in wanted.items() if tool.artifact and not self._user_has(name)}

    def _user_has(self, name: str) -> bool:
        found = shutil.which(name) or shutil.which(name, path=OWN_GO)
        if not found or self.ledger.owns(kinds.PATH, found):
            return False
        settings = self.settings
        return name != "kubectl" or tools.is_at_least(
            Path(found), settings.kubernetes_version, settings.devenv_cache_dir
        )

    def _kubectl(self) -> Tool:
        version, cache = self.settings.kubernetes_version, self.settings.devenv_cache_dir
        if tools.numbers_in(tools.pinned_version("kubectl")) >= tools.numbers_in(version):
            return tools.pinned_program("kubectl", cache)
        url = f"{self.settings.devenv_kubectl_url.rstrip('/')}/{version}/bin/linux/amd64/kubectl"
        folder = cache / "tools" / f"kubectl-{version}-{fingerprint(url)}"
        return Tool(folder / "kubectl", Artifact(f"kubectl {version}", folder, partial(_fetch_kubectl, url)))

    def _ensure_ready(self) -> Work:
        yield from self.root_work()
        yield Record(self._claim_containers)

    def _claim_containers(self) -> None:
        self.ledger.claim(kinds.SUITE_CONTAINERS, self.layout.ironic, self.runtime.engine.address)

    def _link(self, link: Path, target: Path) -> None:
        self.ledger.claim(kinds.PATH, link)
        self.ledger.amend(kinds.PATH, str(link), kinds.PathDetails(stamp=stamp(target)))
        privileged.call("symlink", {"link": str(link), "target": str(target)})

    def _ensure_checkout(self) -> Work:
        """The suite's re-pivot runs a script from it. It is the user's from then on."""
        settings = self.settings
        if not settings.bmopath.exists():
            ref = settings.bmocommit if settings.bmocommit != "HEAD" else settings.bmobranch
            clone = Clone(self.context, settings.bmorepo, ref or self.lab.train.release("bmo").ref)
            yield from clone.ensure_fetched()
            yield Change("create", str(settings.bmopath), lambda: _copy(clone.folder, settings.bmopath))


def _fetch_kubectl(url: str, folder: Path) -> None:
    download(url, folder / "kubectl", checksum_url=f"{url}.sha256")
    (folder / "kubectl").chmod(0o755)


def _copy(source: Path | None, target: Path) -> None:
    assert source
    remove(draft := target.with_name(f".{target.name}.part"))
    shutil.copytree(source, draft, symlinks=True)
    draft.rename(target)
