"""Every setting by its name: how to read its text, and how to write its value."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import TypeAdapter

from devenv.config import ironic_image
from devenv.config.declaring import Declaration
from devenv.config.features import HOST_LAB, IPXE, IRONIC_CONTAINERS, IRSO
from devenv.config.hardware import PER_NODE
from devenv.config.ip_values import SubnetV4, SubnetV6
from devenv.config.settings import Settings
from devenv.config.values import Allowed, Labels, Mac, Spelled, Text, Verbatim

NODE_SETTING = re.compile(r"NODE_([0-9]{1,9})_(\w+)")
EXTRA_SUBNET = re.compile(r"(\w+)_NETWORK_SUBNET_V([46])")
LOCAL_IMAGE = re.compile(r"(\w+)_LOCAL_IMAGE")


@dataclass(frozen=True)
class Setting:
    annotation: Any
    declared: Declaration

    @cached_property
    def _type(self) -> Any:
        """The type of a given value, which is never None."""
        options = get_args(self.annotation)
        if get_origin(self.annotation) in (Union, UnionType) and NoneType in options:
            return options[0]
        return self.annotation

    @property
    def _markers(self) -> tuple[Any, ...]:
        return get_args(self._type)[1:] if get_origin(self._type) is Annotated else ()

    @property
    def _plain_type(self) -> Any:
        return get_args(self._type)[0] if self._markers else self._type

    @property
    def _choices(self) -> tuple[str, ...]:
        return get_args(self._type) if get_origin(self._type) is Literal else ()

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self._type)

    @property
    def allowed(self) -> str:
        if self._choices:
            return f"{', '.join(self._choices[:-1])} or {self._choices[-1]}"
        stated = [marker.words for marker in self._markers if isinstance(marker, Allowed)]
        return stated[-1] if stated else {bool: "true or false", Path: "a path"}.get(self._plain_type, "text")

    def tidy(self, text: str, home: Path, cwd: Path) -> str:
        """The text in a form that means the same in any folder and for any user."""
        text = text.rstrip("\r") if Verbatim in self._markers else text.strip()
        if self._plain_type is Path:
            path = home / text[2:] if text == "~" or text.startswith("~/") else Path(os.path.expanduser(text))  # noqa: PTH111
            return os.path.normpath(cwd / path)
        return text

    def parse(self, text: str) -> Any:
        """The value that the text stands for. Raises ValueError."""
        text.encode()  # Bytes that are not UTF-8 could not be written to any file of the lab.
        if self._plain_type is Path and not text.isprintable():
            raise ValueError(text)
        spellings = {choice.lower(): choice for choice in self._choices}
        return self._adapter.validate_python(spellings.get(text.lower(), text))

    def spell(self, value: Any) -> str:
        if isinstance(value, bool):
            spelled = next((mark for mark in self._markers if isinstance(mark, Spelled)), Spelled("true", "false"))
            return spelled.yes if value else spelled.no
        if isinstance(value, tuple):
            return (" " if all(isinstance(item, str) for item in value) else ",").join(map(str, value))
        return "" if value is None else str(value)


def _declared_settings() -> dict[str, Setting]:
    settings = {}
    for name, field in Settings.model_fields.items():
        markers = [marker for marker in field.metadata if not isinstance(marker, Declaration)]
        annotation = Annotated[(field.annotation, *markers)] if markers else field.annotation
        for marker in field.metadata:
            if isinstance(marker, Declaration):
                settings[name.upper()] = Setting(annotation, marker)
    return settings


SETTINGS = _declared_settings()
NODE_SETTINGS = {name.upper(): SETTINGS[name.upper()] for name in (*PER_NODE, "namespace", "skip_apply_bmh")} | {
    "MAC": Setting(Mac, Declaration("MAC address of the provisioning NIC")),
    "LABELS": Setting(Labels, Declaration("Labels of the BareMetalHost")),
}
_EXTRA_SUBNETS = {"4": Setting(SubnetV4, Declaration("")), "6": Setting(SubnetV6, Declaration(""))}
_IRONIC_OPTION = Setting(Text, Declaration(""))
_PASSED_TO_IRONIC = Setting(Text, Declaration("", IRONIC_CONTAINERS))
_LOCAL_IMAGE_FEATURES = {"IRSO": IRSO, "IPXE_BUILDER": IPXE}


def find(name: str) -> Setting | None:
    """The setting of that name, or of the pattern that the name follows."""
    if name in SETTINGS:
        return SETTINGS[name]
    if ironic_image.OPTION.fullmatch(name):
        return _IRONIC_OPTION
    if name in ironic_image.PASSED:
        return _PASSED_TO_IRONIC
    if match := NODE_SETTING.fullmatch(name):
        return NODE_SETTINGS.get(match[2])
    if match := EXTRA_SUBNET.fullmatch(name):
        return _EXTRA_SUBNETS[match[2]]
    if match := LOCAL_IMAGE.fullmatch(name):
        return Setting(Path, Declaration("", _LOCAL_IMAGE_FEATURES.get(match[1], HOST_LAB), is_switch=True))
    return None
