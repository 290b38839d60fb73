"""A kind cluster under the name that CAPM3's Tiltfile expects, and the settings which that file reads."""

from collections.abc import Iterator

from devenv.backends.files import File, as_json
from devenv.backends.tools import Tool, tool
from devenv.components import prepare
from devenv.core import Steps, kinds
from devenv.engine import Record, Step, Work, scope
from devenv.errors import UsageError
from devenv.labs.host.clusters.kind import KindCluster

SETTINGS = "tilt-settings.json"


class TiltCluster(KindCluster):
    name, kube_context = "capm3", "kind-capm3"

    @property
    def _tilt(self) -> Tool:
        return tool("tilt", self.settings.devenv_cache_dir)

    def tools(self) -> Iterator[Tool]:
        yield from (*super().tools(), self._tilt)

    def steps(self) -> Iterator[Step]:
        yield from super().steps()
        yield prepare.cache_step("tilt", [self._tilt.artifact], needs=())
        yield Step("tilt-settings", "launch", self._ensure_settings, (Steps.KUBERNETES,))

    def files(self) -> Iterator[File]:
        yield from super().files()
        yield self._file

    def validate(self) -> None:
        if not (self.settings.capm3path / "Tiltfile").is_file():
            raise UsageError(
                f"a tilt lab needs a checkout of CAPM3, and there is no {self.settings.capm3path / 'Tiltfile'}",
                hint="Clone it there, or set CAPM3PATH.",
            )
        super().validate()

    @property
    def _file(self) -> File:
        train = self.lab.train
        settings = {
            "allowed_contexts": [self.kube_context],
            "kind_cluster_name": self.name,
            "capi_version": train.release("capi").version,
            "kubernetes_version": self.settings.kubernetes_version,
            "deploy_cert_manager": not self.lab.needs_cert_manager,
            "cert_manager_version": train.cert_manager,
            "kustomize_substitutions": {"IRONIC_URL": self.settings.ironic_url},
        }
        return File(self.layout.services / SETTINGS, as_json(settings))

    def _ensure_settings(self) -> Work:
        """CAPM3's repository ignores this file. One that the user wrote stays."""
        ledger, path = self.ledger, self.settings.capm3path / SETTINGS
        if path.exists() and not ledger.owns(kinds.PATH, path):
            scope.notice(f"{path} is yours, and stays as it is; the lab's is {self._file.path}")
            return
        yield Record(ledger.claim, kinds.PATH, path)
        yield from File(path, self._file.text).changes()
