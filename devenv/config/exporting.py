"""Exports settings as environment variables, and later tells the exported defaults from the user's own values."""

import os
import re
import shlex
import zlib
from collections.abc import Mapping

from devenv.config import catalog
from devenv.config.areas.network import subnet_setting
from devenv.config.settings import Settings

# Fingerprints of the exported values that the user did not choose. Without it, a shell that evaluated `devenv env`
# would pin every default: one lab's folder for the next lab, the old addresses for a new subnet.
DERIVED = "DEVENV_DERIVED"


def exports(settings: Settings, more: Mapping[str, str] | None = None) -> dict[str, str]:
    """The settings under upstream's names, and `more`: what only the caller knows, such as credentials."""
    values = {name: getattr(settings, name.lower()) for name in catalog.SETTINGS} | _patterned(settings)
    ours = {
        name: setting.spell(value)
        for name, value in values.items()
        if (setting := catalog.find(name)) and _is_exported(name, settings)
    }
    everything = {"DEVENV_LAB": settings.devenv_lab, **ours, **(more or {})}
    fingerprints = [
        _fingerprint(name, value)
        for name, value in everything.items()
        if value and (name not in settings.given or name in settings.flagged or value != ours.get(name))
    ]
    return dict(sorted(everything.items())) | {DERIVED: ",".join(fingerprints)}


def shell_exports(variables: Mapping[str, str]) -> str:
    """The variables as `export` lines that are safe for `eval`."""
    for name in variables:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError(f"{name!r} cannot name a shell variable")
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())


def without_derived(environ: Mapping[str, str]) -> dict[str, str]:
    """The environment, less what `exports` worked out and the user has not changed since."""
    derived = set(environ.get(DERIVED, "").split(","))
    return {name: text for name, text in environ.items() if name != DERIVED and _fingerprint(name, text) not in derived}


def _is_exported(name: str, settings: Settings) -> bool:
    if name == "LIBVIRT_DEFAULT_URI":  # It would point the user's virsh at a daemon that is not the lab's.
        return settings.bootstrap_cluster != "embedded"
    if name == "MARIADB_IMAGE":  # The Ironic Standalone Operator exits if it inherits this.
        return settings.ironic_use_mariadb or name in settings.given
    return name not in ("GOPATH", "KUBECONFIG")  # The user's may be lists, of which we keep only the first.


def _patterned(settings: Settings) -> dict[str, object]:
    values: dict[str, object] = {f"{image}_LOCAL_IMAGE": path for image, path in settings.local_images.items()}
    values |= {**settings.ironic_overrides, **settings.passed_to_ironic}
    for network in settings.extra_networks:
        values[subnet_setting(network.name, 4)] = network.subnet_v4
        values[subnet_setting(network.name, 6)] = network.subnet_v6
    for index, overrides in settings.node_overrides.items():
        for field, value in overrides.items():
            values[f"NODE_{index}_{field.upper()}"] = "none" if value == () else value
    return values


def _fingerprint(name: str, value: str) -> str:
    return f"{zlib.crc32(os.fsencode(f'{name}={value}')):08x}"
