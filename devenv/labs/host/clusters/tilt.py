"""A kind cluster under the name that CAPM3's Tiltfile expects, and the settings which that file reads."""

from collections.abc import Iterator
from functools import partial

from devenv.backends.files import File, as_json
from devenv.backends.tools import Tool, tool
from devenv.engine import scope
from devenv.engine.steps import Confirm, Step, Work
from devenv.errors import UsageError
from devenv.phases import folder, prepare
from devenv.phases.host.clusters.kind import KindCluster

SETTINGS = "tilt-settings.json"


class TiltCluster(KindCluster):
    name = "capm3"

    @property
    def tools(self) -> list[Tool]:
        return [*super().tools, tool("tilt", self.settings.devenv_cache_dir)]

    def steps(self) -> Iterator[Step]:
        yield from super().steps()
        yield prepare.cache_step("tilt", [self.tools[-1].artifact], needs=())
        yield Step("tilt-settings", "launch", self._settings, ("kubernetes",))

    def files(self) -> Iterator[File]:
        yield from super().files()
        yield self._file

    def refuse(self) -> None:
        if not (self.settings.capm3path / "Tiltfile").is_file():
            raise UsageError(
                f"a tilt lab needs a checkout of CAPM3, and there is no {self.settings.capm3path / 'Tiltfile'}",
                hint="Clone it there, or set CAPM3PATH.",
            )
        super().refuse()

    @property
    def _file(self) -> File:
        train = self.site.train
        settings = {
            "allowed_contexts": [self.context],
            "kind_cluster_name": self.name,
            "capi_version": train.release("capi").version,
            "kubernetes_version": self.settings.kubernetes_version,
            "deploy_cert_manager": not self.site.needs_cert_manager,
            "cert_manager_version": train.cert_manager,
            "kustomize_substitutions": {"IRONIC_URL": self.settings.ironic_url},
        }
        return File(self.site.layout.services / SETTINGS, as_json(settings))

    def _settings(self) -> Work:
        """CAPM3's repository ignores this file. One that the user wrote stays."""
        ledger, path = self.site.ledger, self.settings.capm3path / SETTINGS
        if path.exists() and not ledger.owns(folder.PATH, path):
            yield Confirm(partial(scope.notice, f"{path} is yours, and stays as it is; the lab's is {self._file.path}"))
            return
        yield Confirm(partial(ledger.claim, folder.PATH, path))
        yield from File(path, self._file.text).changes()
