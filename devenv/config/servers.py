"""NODES_FILE: real servers, in metal3-dev-env's schema or with Ironic's older keys."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from pydantic import TypeAdapter

from devenv.config import quotes, server_properties
from devenv.config.hardware import BmcDriver, BootMode
from devenv.config.server_keys import Keys, as_object, as_text, as_truth
from devenv.config.values import MAX_FILE_BYTES, MAX_NODES, Mac, read_within_limit

T = TypeVar("T")

UNKNOWN_HOSTS = "tag:!known"  # dnsmasq's name for every host without a dhcp-host line.
DRIVERS: dict[str, BmcDriver] = {
    "ipmi": "ipmi",
    **dict.fromkeys(["redfish", "idrac-redfish", "ilo5-redfish"], "redfish"),
    **dict.fromkeys(["redfish-virtualmedia", "idrac-virtualmedia", "ilo5-virtualmedia"], "redfish-virtualmedia"),
    "redfish-uefihttp": "redfish-uefihttp",
}
UNVERIFIED = "disable_certificate_verification"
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


@dataclass(frozen=True)
class Listing:
    entries: tuple[ServerEntry, ...] = ()
    problems: Sequence[str] = ()
    notices: Sequence[str] = ()  # One for each key that has no effect, however many servers have it.


def read(path: Path) -> str:
    """The file's text. Raises ValueError if the file is unreadable or too large."""
    try:
        content = read_within_limit(path)
    except OSError as error:
        raise ValueError(f"cannot read it: {error.strerror}") from error
    if content is None:
        raise ValueError(f"it is larger than {MAX_FILE_BYTES // 10**6} MB")
    return content.decode(json.detect_encoding(content))


def parse(text: str) -> Listing:
    try:
        document = json.loads(text, object_pairs_hook=Keys)
    except json.JSONDecodeError as error:
        return Listing(problems=[f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}"])
    except (RecursionError, ValueError):
        return Listing(problems=["not valid JSON"])
    listed = document.values.pop("nodes", None) if isinstance(document, Keys) else None
    if not isinstance(listed, list) or len(listed) > MAX_NODES:
        return Listing(problems=[f'allowed: an object whose "nodes" is a list of up to {MAX_NODES} servers'])
    entries, problems = [], []
    names_by_doubt: dict[tuple[str, str], list[str]] = defaultdict(list)
    for index, fields in enumerate(listed):
        mistakes: list[str] = []
        try:
            entries.append(entry := _entry(as_object(fields, "a server"), mistakes))
        except ValueError as error:
            mistakes.append(str(error))
        else:
            for doubt in () if mistakes else _doubts(fields, entry):
                names_by_doubt[doubt].append(entry.name)
        problems += [f"nodes[{index}]: {mistake}" for mistake in mistakes]
    notices = [f"{key} has no effect: {reason}" for key, reason in document.idle()]
    for (key, remark), (name, *others) in names_by_doubt.items():
        notices.append(f"{key} of {name}{f' and {len(others)} more' if others else ''} {remark}")
    return Listing(tuple(entries), [*problems, *_duplicates(entries)], notices)


def _doubts(node: Keys, entry: ServerEntry) -> Iterator[tuple[str, str]]:
    yield from ((key, f"has no effect: {reason}") for key, reason in node.idle())
    for key, text in ("username", entry.bmc.username), ("password", entry.bmc.password):
        if quotes.has_curly(text):
            yield f"the {key}", "has curly quotes in it, which stay part of the value"
        elif not text.isascii():
            yield f"the {key}", "is not ASCII, so the BMC may refuse it: clients do not agree on how to send it"


def _entry(node: Keys, mistakes: list[str]) -> ServerEntry:
    """A mistake about the hardware still gives an entry, so that a lab that stored one keeps its server."""

    def tolerantly(read: Callable[[Keys, Keys], T]) -> T | None:
        try:
            return read(node, properties)
        except ValueError as error:
            mistakes.append(str(error))
            return None

    name = as_text(node.take("name"), "name")
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?", name):
        raise ValueError(f"name is {name!r}; allowed: up to 63 lower-case letters, digits, dots and dashes")
    if node.take("resource_class") != "baremetal":
        node.ignore("resource_class", because="devenv does not choose a node's resource class")
    properties = server_properties.properties_of(node)
    mode, hints = tolerantly(server_properties.boot_mode), tolerantly(server_properties.root_device_hints)
    return ServerEntry(name, _bmc(node), _macs(node), mode, hints or {}, server_properties.disk_gib(properties))


def _spellings(key: str) -> tuple[str, ...]:
    """Ironic's own keys have the protocol before them."""
    return key, f"ipmi_{key}", f"redfish_{key}"


def _bmc(node: Keys) -> ServerBmc:
    info = as_object(node.take("driver_info"), "driver_info")
    info.ignore("deploy_kernel", "deploy_ramdisk", because="set DEPLOY_KERNEL_URL and DEPLOY_RAMDISK_URL")
    is_redfish = any(key.startswith("redfish_") for key in info.values)
    driver = str(node.take("driver") or "").strip().lower()
    address = as_text(info.take(*_spellings("address")), "address")
    kind, scheme, rest = _split(address, driver if driver in DRIVERS else "", is_redfish)
    if driver != kind and (driver != "redfish" or kind == "ipmi"):
        node.ignore("driver", because=f"the BMC's address makes it {kind}")
    url = urlsplit(f"//{rest}")
    if not url.hostname or url.username:
        raise ValueError("driver_info.address must name a host, and no user")
    port = _part_of_address(info, "port", str(url.port or "")) or str(USUAL_PORTS[scheme])
    if not port.isdecimal() or not 0 < int(port) < 2**16:
        raise ValueError(f"the BMC's port is {port!r}; allowed: 1 to 65535")
    path, verifies = _part_of_address(info, "system_id", url.path.rstrip("/")), _verifies(node, info)
    if kind == "ipmi":
        path = ""
        for keys in node, info:
            keys.ignore(*_spellings("system_id"), *_spellings("verify_ca"), UNVERIFIED, because="the BMC uses IPMI")
    username = as_text(info.take(*_spellings("username")), "username")
    password = as_text(info.take(*_spellings("password")), "password", verbatim=True)
    return ServerBmc(kind, scheme, url.hostname, int(port), path, username, password, verifies)


def _part_of_address(info: Keys, key: str, in_address: str) -> str:
    apart = str(info.take(*_spellings(key)) or "").strip().rstrip("/")
    if in_address and apart not in ("", in_address):
        info.ignore(*_spellings(key), because="the BMC's address has another")
    return in_address or apart


def _verifies(node: Keys, info: Keys) -> bool:
    """The first of three keys decides."""
    places = (node, (UNVERIFIED,), False), (info, _spellings(UNVERIFIED), False), (info, _spellings("verify_ca"), True)
    verdict = None
    for keys, spellings, meaning in places:
        if (value := keys.take(*spellings)) is None:
            continue
        if verdict is None:
            verdict = as_truth(value) == meaning
        elif str(value).strip().lower() != str(verdict == meaning).lower():
            keys.ignore(*spellings, because=f"{UNVERIFIED} is set too")
    return verdict is not False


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


def _macs(node: Keys) -> tuple[str, ...]:
    """The server's MAC addresses, starting with the NIC that it boots from."""
    if not isinstance(ports := node.take("ports"), list) or not ports:
        raise ValueError("ports must list the NIC from which it boots")
    macs: list[str] = []
    ports = [as_object(port, "a port") for port in ports]
    for port in sorted(ports, key=lambda port: not _boots(port)):
        try:
            macs.append(_MAC.validate_python(as_text(address := port.take("address"), "address")))
        except ValueError:
            raise ValueError(f"a port's address is {address!r}; allowed: a unicast MAC address") from None
        if macs[1:]:
            port.ignore("address", because="only the port that boots is registered, and inspection finds the others")
        elif not _boots(port):
            port.ignore("pxe_enabled", because="the server must boot from one of its ports")
    return tuple(macs)


def _boots(port: Keys) -> bool:
    return (value := port.take("pxe_enabled")) is None or as_truth(value)


def _duplicates(entries: list[ServerEntry]) -> Iterator[str]:
    owners: dict[str, ServerEntry] = {}
    for entry in entries:
        bmc = entry.bmc
        marks = f"name {entry.name}", f"BMC {bmc.host}:{bmc.port}{bmc.path}", *(f"MAC {mac}" for mac in entry.macs)
        for mark in marks:
            if (owner := owners.setdefault(mark, entry)) is not entry:
                yield f"{owner.name} and {entry.name} have the same {mark}"


_MAC: TypeAdapter[str] = TypeAdapter(Mac, config={"defer_build": True})
