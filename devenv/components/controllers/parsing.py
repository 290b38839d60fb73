"""A controller's manifest, with its variables filled in, as objects."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import yaml

from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.files import SECRET, File
from devenv.errors import DevenvError
from devenv.model.controllers import BMO
from devenv.model.controllers_manifest import Manifest, Object
from devenv.phases.controllers import expansion
from devenv.phases.controllers.sources import Source
from devenv.phases.site import Site

BMO_NAMESPACE = "baremetal-operator-system"


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Kubernetes takes `=` and dates for text."""


for _tag in "value", "timestamp":
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_scalar)


def parse(text: str) -> list[Object]:
    return [item for item in yaml.load_all(text, _Loader) if item]


class ParsedManifest:
    """Parsing the YAML takes seconds, so the cache keeps the result as JSON."""

    def __init__(self, site: Site, source: Source, variables: Mapping[str, str]) -> None:
        self._path = source.manifest
        self._text = self._path.read_text(errors="replace")
        self._namespace = site.settings.ironic_namespace if source.controller is BMO else BMO_NAMESPACE
        self.variables = {name: variables[name] for name in sorted(expansion.names_in(self._text)) if name in variables}
        self.key = fingerprint(self._text, json.dumps(self.variables), self._namespace)
        folder = site.settings.devenv_cache_dir / "manifests" / f"{source.controller.name}-{self.key}-parsed"
        self.artifact = Artifact(f"{source.controller.name}'s objects", folder, self._parse)

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest(json.loads((self.artifact.ensure() / "objects.json").read_bytes()))

    def _parse(self, folder: Path) -> None:
        try:
            objects = parse(expansion.expand(self._text, self.variables))
        except yaml.YAMLError as error:
            raise DevenvError(f"{self._path} is not valid YAML once its variables are filled in: {error}") from error
        if not all(isinstance(item, dict) and {"apiVersion", "kind", "metadata"} <= item.keys() for item in objects):
            raise DevenvError(f"{self._path} holds something else than Kubernetes objects")
        File(folder / "objects.json", json.dumps(objects).replace(BMO_NAMESPACE, self._namespace), SECRET).write()
