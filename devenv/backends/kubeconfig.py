"""A lab's entries in the user's kubeconfig. The rest of that file is kept."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from devenv.backends.files import SECRET, File, as_yaml
from devenv.errors import UsageError

SECTIONS = ("clusters", "contexts", "users")


@dataclass(frozen=True)
class Kubeconfig:
    path: Path

    @property
    def current_context(self) -> str:
        return str(self.read().get("current-context") or "")

    def entries(self, name: str) -> dict[str, Any]:
        """The cluster, the context and the user of that name, by section."""
        document = self.read()
        return {key: entry for key in SECTIONS for entry in document.get(key) or [] if entry.get("name") == name}

    def server_of(self, context: str) -> str:
        cluster = self.entries(context).get("contexts", {}).get("context", {}).get("cluster", "")
        return str(self.entries(cluster).get("clusters", {}).get("cluster", {}).get("server", ""))

    def add(self, name: str, entries: dict[str, Any]) -> None:
        """Add a cluster, a context and a user, and make that context the current one."""
        document = {"apiVersion": "v1", "kind": "Config"} | self._without(name)
        self._write(document | {key: [*document[key], entries[key]] for key in entries} | {"current-context": name})

    def remove(self, name: str, *, fall_back_to: str) -> None:
        if self.entries(name):
            document = self._without(name)
            if self.current_context == name:
                document["current-context"] = fall_back_to
            self._write(document)

    def read(self) -> dict[str, Any]:
        try:
            document = dict(yaml.safe_load(self.path.read_text()) or {})
            return document | {key: [dict(entry) for entry in document.get(key) or []] for key in SECTIONS}
        except FileNotFoundError:
            return {key: [] for key in SECTIONS}
        except (OSError, ValueError, TypeError, yaml.YAMLError) as error:
            hint = "Mend it, or set another KUBECONFIG."
            raise UsageError(f"cannot read {self.path} as a kubeconfig: {error}", hint=hint) from error

    def _without(self, name: str) -> dict[str, Any]:
        document = self.read()
        return document | {key: [entry for entry in document[key] if entry.get("name") != name] for key in SECTIONS}

    def _write(self, document: dict[str, Any]) -> None:
        mode = self.path.stat().st_mode & 0o777 if self.path.exists() else SECRET
        File(self.path.resolve(), as_yaml(document).removeprefix("---\n"), mode).write()
