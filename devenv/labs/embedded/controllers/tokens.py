"""The credentials with which a controller acts as its own service account."""

from pathlib import Path

from devenv.backends.cache import fingerprint
from devenv.backends.files import SECRET, File
from devenv.backends.kube import Kubernetes
from devenv.engine import Change, Work, wait_for
from devenv.model.controllers_manifest import Manifest
from devenv.model.layout import Layout


class Token:
    """It holds as long as the account and the key that signed it do."""

    def __init__(self, kubernetes: Kubernetes, layout: Layout, manifest: Manifest, folder: Path) -> None:
        self.kubernetes, self.layout = kubernetes, layout
        self._namespace, self._account = manifest.namespace, manifest.service_account
        self._path = folder / "token"

    @property
    def text(self) -> str:
        return self._path.read_text() if self._path.exists() else ""

    def ensure_issued(self) -> Work:
        if not self.text or any(self._origin().changes()):
            yield Change("create", f"a token of the service account {self._account}", self._issue)

    def _issue(self) -> None:
        wait_for(f"the service account {self._account}", self._uid, timeout=30)
        File(self._path, self.kubernetes.new_token(self._namespace, self._account), SECRET).write()
        self._origin().write()

    def _uid(self) -> str:
        accounts = (item["metadata"] for item in self.kubernetes.present("v1", "ServiceAccount", self._namespace))
        return next((account["uid"] for account in accounts if account["name"] == self._account), "")

    def _origin(self) -> File:
        signer = self.layout.certs / "kubernetes/service-accounts.key"
        return File(self._path.with_suffix(".origin"), fingerprint(self._uid(), signer if signer.exists() else ""))
