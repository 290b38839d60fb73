"""A controller's manifest, with its variables filled in, as objects."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

import yaml

from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.files import SECRET, File
from devenv.components.controllers import expansion
from devenv.components.controllers.sources import Source
from devenv.engine import Change, Work
from devenv.errors import DevenvError
from devenv.model.controllers import BMO
from devenv.model.controllers_manifest import Manifest, Object

BMO_NAMESPACE = "baremetal-operator-system"


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Kubernetes takes `=` and dates for text."""


for _tag in "value", "timestamp":
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_scalar)


def parse(text: str) -> list[Object]:
    return [item for item in yaml.load_all(text, _Loader) if item]


class ParsedManifest:
    """Parsing the YAML takes seconds, so the cache keeps the result as JSON."""

    def __init__(self, source: Source, variables: Callable[[], Mapping[str, str]]) -> None:
        self._source, self._all_variables = source, variables
        self._namespace = source.settings.ironic_namespace if source.controller is BMO else BMO_NAMESPACE

    @property
    def is_fetched(self) -> bool:
        """Until this holds, nothing else may be asked."""
        return self._source.is_fetched and self._artifact.ready

    def ensure_fetched(self) -> Work:
        yield from self._source.ensure_fetched()
        if not self.is_fetched:
            yield Change("create", f"{self._source.controller.name}'s objects in the cache", lambda: self.manifest)

    @cached_property
    def variables(self) -> dict[str, str]:
        """Those that the manifest uses."""
        variables = self._all_variables()
        return {name: variables[name] for name in sorted(expansion.names_in(self._text)) if name in variables}

    @cached_property
    def key(self) -> str:
        return fingerprint(self._text, json.dumps(self.variables), self._namespace)

    @cached_property
    def _text(self) -> str:
        return self._source.manifest.read_text(errors="replace")

    @property
    def _artifact(self) -> Artifact:
        name, cache = self._source.controller.name, self._source.settings.devenv_cache_dir
        return Artifact(f"{name}'s objects", cache / "manifests" / f"{name}-{self.key}-parsed", self._parse)

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest(json.loads((self._artifact.ensure() / "objects.json").read_bytes()))

    def _parse(self, folder: Path) -> None:
        path = self._source.manifest
        try:
            objects = parse(expansion.expand(self._text, self.variables))
        except yaml.YAMLError as error:
            raise DevenvError(f"{path} is not valid YAML once its variables are filled in: {error}") from error
        if not all(isinstance(item, dict) and {"apiVersion", "kind", "metadata"} <= item.keys() for item in objects):
            raise DevenvError(f"{path} holds something else than Kubernetes objects")
        File(folder / "objects.json", json.dumps(objects).replace(BMO_NAMESPACE, self._namespace), SECRET).write()


class EarlierManifest(ParsedManifest):
    """One that the cache may still have, although the checkout has changed."""

    def __init__(self, source: Source, key: str, variables: dict[str, str]) -> None:
        super().__init__(source, lambda: variables)
        self.key, self.variables = key, variables

    @property
    def is_fetched(self) -> bool:
        return self._artifact.ready

    def ensure_fetched(self) -> Work:
        yield from ()
