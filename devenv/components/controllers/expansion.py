"""`${VARIABLE:=default}` in a manifest, expanded as clusterctl does."""

import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from devenv.config import Settings
from devenv.errors import UsageError

# A default may itself hold a variable.
PLACEHOLDER = re.compile(r"\$(?:\$|\{\s*(?P<name>\w+)\s*(?:(?::=|:-|=)(?P<default>(?:[^{}]|\{[^{}]*\})*))?\})")


def names_in(text: str) -> set[str]:
    found = [match for match in PLACEHOLDER.finditer(text) if match["name"]]
    return {name for match in found for name in (match["name"], *names_in(match["default"] or ""))}


def expand(text: str, variables: Mapping[str, str]) -> str:
    missing = set()

    def value(match: re.Match[str]) -> str:
        if not (name := match["name"]):
            return "$"
        if name not in variables and not match["default"]:
            missing.add(name)
        return variables.get(name) or PLACEHOLDER.sub(value, match["default"] or "")

    expanded = PLACEHOLDER.sub(value, text)
    if missing:
        raise UsageError(
            f"the manifest needs a value for {', '.join(sorted(missing))}",
            hint="Set it in the environment, the config file or clusterctl.yaml.",
        )
    return expanded


def clusterctl_variables(settings: Settings) -> dict[str, str]:
    """The config file and the environment, over the user's clusterctl.yaml."""
    folders = settings.capi_config_dir, settings.home / ".cluster-api"
    paths = [folder / f"clusterctl.{suffix}" for folder in folders for suffix in ("yaml", "yml")]
    return next((_read(path) for path in paths if path.is_file()), {}) | dict(settings.variables)


def _read(path: Path) -> dict[str, str]:
    try:
        document = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}  # It keeps every value as text.
    except yaml.YAMLError as error:
        raise UsageError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(document, dict):
        raise UsageError(f"{path} does not hold names and their values")
    return {name.upper(): value for name, value in document.items() if isinstance(value, str)}
