"""The changes that a Redfish client can ask of a node. Each checks the whole request before it changes anything."""

from typing import Any, get_args

from devenv.fake import bios
from devenv.fake.errors import BadRequestError
from devenv.fake.kinds import FaultKind
from devenv.fake.node import Node
from devenv.fake.redfish_documents import RESET_TYPES, Json
from devenv.fake.state import BootMode, BootOverride, BootTarget


def reset(node: Node, body: Json) -> None:
    kind = choice(body, "ResetType", RESET_TYPES)
    if kind == "Nmi" or node.suffers(FaultKind.POWER_STUCK):
        return
    if kind.endswith("Restart"):
        node.restart()
    elif kind.endswith("On"):
        node.power_on()
    else:
        node.power_off()


def set_boot(node: Node, body: Json) -> None:
    state, boot = node.state, typed(body, "Boot", dict)
    target = choice(boot, "BootSourceOverrideTarget", get_args(BootTarget), state.boot_target)
    override = choice(boot, "BootSourceOverrideEnabled", get_args(BootOverride), state.boot_override)
    mode = choice(boot, "BootSourceOverrideMode", get_args(BootMode), node.boot_mode)
    if "HttpBootUri" in boot:
        state.http_boot_uri = None if boot["HttpBootUri"] is None else typed(boot, "HttpBootUri", str)
    state.boot_target, state.boot_override = target, override
    if mode != node.boot_mode:
        state.boot_mode = mode


def set_secure_boot(node: Node, body: Json) -> None:
    node.state.secure_boot = typed(body, "SecureBootEnable", bool)


def set_bios(node: Node, body: Json) -> None:
    attributes = typed(body, "Attributes", dict)
    for name, value in attributes.items():
        bios.check(name, value)
    node.state.pending_bios |= attributes


def reset_bios(node: Node, _body: Json) -> None:
    node.state.pending_bios = dict(bios.DEFAULTS)


def eject_media(node: Node, _body: Json) -> None:
    node.state.media = None


def choice(body: Json, name: str, allowed: tuple[str, ...], default: str | None = None) -> Any:
    value = body.get(name, default)
    if value not in allowed:
        raise BadRequestError(f"{name} must be one of {', '.join(allowed)}")
    return value


def typed(body: Json, name: str, kind: type) -> Any:
    if not isinstance(body.get(name), kind):
        raise BadRequestError(f"{name} is missing or of the wrong type")
    return body[name]
