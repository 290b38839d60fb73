"""The settings that a lab's stored state depends on: its nodes, its networks, and where its services are."""

import json
from collections.abc import Mapping

from devenv.config import catalog
from devenv.config.areas.network import ExternalNetworkSettings, ProvisioningNetworkSettings
from devenv.config.areas.nodes import NodeSettings
from devenv.config.features import HOST_LAB, WORKLOAD
from devenv.config.loading import restore
from devenv.config.stored import value_of
from devenv.config.trains import SAVED_AS

AREAS = NodeSettings, ExternalNetworkSettings, ProvisioningNetworkSettings
OF_THE_SHAPE = {
    *(name.upper() for area in AREAS for name in area.model_fields),
    *("NAMESPACE", "IRONIC_NAMESPACE", "IRONIC_TLS_SETUP", "IRONIC_API_PORT", "HTTP_PORT"),
    *("DEVENV_CONTROLLERS", "DEVENV_AGENT"),
} - {"NODES_FILE"}
# A lab that starts from a snapshot takes these from it too, but may have others.
INHERITED = {"DEVENV_ISOLATED", "CAPM3RELEASEBRANCH", "IRONIC_VERSION", "IRONIC_FAST_TRACK"}


def of_a_snapshot(saved: Mapping[str, str]) -> dict[str, str]:
    """None of these names a file or a program, so that a snapshot cannot make a lab write or run one."""
    train = {SAVED_AS: json.dumps(dict(restore(saved, {}).pins))}
    return train | {name: text for name, text in saved.items() if name in INHERITED or _shapes(name)}


def differences(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """A line for each setting with which a state that was saved `then` does not fit a lab as it is `now`."""
    earlier, present = restore(then, {}), restore(now, {})

    def shown(name: str, saved: Mapping[str, str]) -> str:
        return "given" if name.endswith("PASSWORD") and name in saved else saved.get(name, "not set")

    return [
        f"{name} was {shown(name, then)}, and is {shown(name, now)} now"
        for name in sorted({*then, *now})
        if _shapes(name) and value_of(name, earlier, then) != value_of(name, present, now)
    ]


def _shapes(name: str) -> bool:
    if name in OF_THE_SHAPE:
        return catalog.SETTINGS[name].declared.feature not in (WORKLOAD, HOST_LAB)
    return bool(catalog.NODE_SETTING.fullmatch(name) or catalog.EXTRA_SUBNET.fullmatch(name))
