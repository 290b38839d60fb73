"""NODES_FILE: real servers, in metal3-dev-env's schema or with Ironic's older keys."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import TypeAdapter

from devenv.config import root_hints
from devenv.config.hardware import BmcDriver, BootMode
from devenv.config.values import MAX_FILE_BYTES, MAX_NODES, Mac, read_within_limit

UNKNOWN_HOSTS = "tag:!known"  # dnsmasq's name for every host without a dhcp-host line.
DRIVERS: dict[str, BmcDriver] = {
    "ipmi": "ipmi",
    **dict.fromkeys(["redfish", "idrac-redfish", "ilo5-redfish"], "redfish"),
    **dict.fromkeys(["redfish-virtualmedia", "idrac-virtualmedia", "ilo5-virtualmedia"], "redfish-virtualmedia"),
    "redfish-uefihttp": "redfish-uefihttp",
}
BOOT_MODES: dict[str, BootMode] = {"legacy": "legacy", "bios": "legacy", "uefi": "UEFI"}
BOOT_MODES["uefisecureboot"] = "UEFISecureBoot"
USUAL_PORTS = {"ipmi": 623, "http": 80, "https": 443}


@dataclass(frozen=True)
class ServerBmc:
    kind: str  # A key of DRIVERS.
    scheme: str
    host: str
    port: int
    path: str
    username: str
    password: str
    verifies: bool


@dataclass(frozen=True)
class ServerEntry:
    name: str
    bmc: ServerBmc
    macs: tuple[str, ...]
    boot_mode: BootMode | None
    root_device_hints: dict[str, Any]
    disk_gib: int | None


def read(path: Path) -> str:
    """The file's text. Raises ValueError if the file is unreadable or too large."""
    try:
        content = read_within_limit(path)
    except OSError as error:
        raise ValueError(f"cannot read it: {error.strerror}") from error
    if content is None:
        raise ValueError(f"it is larger than {MAX_FILE_BYTES // 10**6} MB")
    return content.decode(json.detect_encoding(content))


def parse(text: str) -> tuple[tuple[ServerEntry, ...], list[str]]:
    """The valid entries, and a message for each problem in the file."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        return (), [f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}"]
    except (RecursionError, ValueError):
        return (), ["not valid JSON"]
    listed = document.get("nodes") if isinstance(document, dict) else None
    if not isinstance(listed, list) or len(listed) > MAX_NODES:
        return (), [f'allowed: an object whose "nodes" is a list of up to {MAX_NODES} servers']
    entries, problems = [], []
    for index, fields in enumerate(listed):
        try:
            entries.append(_entry(_object(fields, "a server")))
        except ValueError as error:
            problems.append(f"nodes[{index}]: {error}")
    return tuple(entries), [*problems, *_duplicates(entries)]


def _entry(node: dict[str, Any]) -> ServerEntry:
    name, mode = _text(node, "name"), str(node.get("boot_mode") or "").strip().lower()
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?", name):
        raise ValueError(f"name is {name!r}; allowed: up to 63 lower-case letters, digits, dots and dashes")
    if mode and mode not in BOOT_MODES:
        raise ValueError(f"boot_mode is {mode!r}; allowed: legacy, UEFI or UEFISecureBoot")
    hints = root_hints.normalized(_object(node.get("root_device_hints") or {}, "root_device_hints"))
    size = str(_object(node.get("properties") or {}, "properties").get("local_gb", "")).strip()
    disk_gib = int(size) if size.isdecimal() else None
    return ServerEntry(name, _bmc(node), _macs(node), BOOT_MODES.get(mode), hints, disk_gib)


def _bmc(node: dict[str, Any]) -> ServerBmc:
    info = _object(node.get("driver_info"), "driver_info")
    # Ironic's own keys have the protocol before them.
    info = {re.sub("^(ipmi|redfish)_", "", key): value for key, value in info.items() if value is not None}
    is_redfish = any(key.startswith("redfish_") for key in node["driver_info"])
    driver = str(node.get("driver") or "").strip().lower()
    kind, scheme, rest = _split(_text(info, "address"), driver if driver in DRIVERS else "", is_redfish)
    url = urlsplit(f"//{rest}")
    if not url.hostname or url.username:
        raise ValueError("driver_info.address must name a host, and no user")
    port = str(url.port or info.get("port") or USUAL_PORTS[scheme]).strip()
    if not port.isdecimal() or not 0 < int(port) < 2**16:
        raise ValueError(f"the BMC's port is {port!r}; allowed: 1 to 65535")
    path = "" if kind == "ipmi" else (url.path.rstrip("/") or str(info.get("system_id", "")).strip().rstrip("/"))
    disabled = node.get("disable_certificate_verification", info.get("disable_certificate_verification"))
    verifies = _truth(info.get("verify_ca", True)) if disabled is None else not _truth(disabled)
    account = _text(info, "username"), _text(info, "password", verbatim=True)
    return ServerBmc(kind, scheme, url.hostname, int(port), path, *account, verifies)


def _split(address: str, driver: str, is_redfish: bool) -> tuple[str, str, str]:
    """The kind of BMC, its protocol, and the rest of the address. Without a kind in the address, `driver` says."""
    prefix, _, rest = address.rpartition("://")
    kind, _, scheme = prefix.lower().partition("+")
    if kind in ("http", "https"):
        kind, scheme, is_redfish = "", kind, True
    kind = kind or driver or ("redfish" if is_redfish else "ipmi")
    if kind not in DRIVERS or scheme not in (("",) if kind == "ipmi" else ("", "http", "https")):
        raise ValueError(f"the BMC's address begins with {prefix!r}; allowed: {', '.join(DRIVERS)}")
    is_bare_ipv6 = rest.count(":") > 1 and "[" not in rest
    return kind, "ipmi" if kind == "ipmi" else scheme or "https", f"[{rest}]" if is_bare_ipv6 else rest


def _macs(node: dict[str, Any]) -> tuple[str, ...]:
    """The server's MAC addresses, starting with the NIC that it boots from."""
    if not isinstance(ports := node.get("ports"), list) or not ports:
        raise ValueError("ports must list the NIC from which it boots")
    macs = []
    ports = [_object(port, "a port") for port in ports]
    for port in sorted(ports, key=lambda port: not _truth(port.get("pxe_enabled", True))):
        try:
            macs.append(_MAC.validate_python(_text(port, "address")))
        except ValueError:
            raise ValueError(f"a port's address is {port.get('address')!r}; allowed: a unicast MAC address") from None
    return tuple(macs)


def _duplicates(entries: list[ServerEntry]) -> Iterator[str]:
    owners: dict[str, ServerEntry] = {}
    for entry in entries:
        bmc = entry.bmc
        marks = f"name {entry.name}", f"BMC {bmc.host}:{bmc.port}{bmc.path}", *(f"MAC {mac}" for mac in entry.macs)
        for mark in marks:
            if (owner := owners.setdefault(mark, entry)) is not entry:
                yield f"{owner.name} and {entry.name} have the same {mark}"


_MAC: TypeAdapter[str] = TypeAdapter(Mac, config={"defer_build": True})


def _object(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{what} must be an object")
    return value


def _text(fields: dict[str, Any], key: str, *, verbatim: bool = False) -> str:
    value = fields.get(key)
    if type(value) not in (str, int) or not str(value).strip() or not str(value).isprintable():
        raise ValueError(f"{key} must be one line of text")
    return str(value) if verbatim else str(value).strip()


def _truth(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "y", "1", "false", "no", "n", "0"):
        raise ValueError(f"{value!r} is neither true nor false")
    return word in ("true", "yes", "y", "1")
