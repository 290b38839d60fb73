"""The XML of saved domains, which holds what the BMCs have set: the boot device, the boot mode and the media."""

import posixpath
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from devenv.backends.hypervisor import LABEL_NAMESPACE
from devenv.labs.embedded.libvirtd import FIRMWARE

LABEL = f"metadata/{{{LABEL_NAMESPACE}}}*"
DEVICES = {"emulator", "disk", "controller", "interface", "serial", "console", "channel", "input", "audio"}
DEVICES |= {"tpm", "rng", "memballoon", "watchdog"}
FIRMWARE_FOLDERS = "/usr/share/", f"{FIRMWARE.folder}/"
PRIVATE_FOLDERS = "/var/lib/libvirt/", "/run/libvirt/"


def without_backing_files(xml: str) -> str:
    """libvirt believes the chain that the XML lists, and looks at the disk only if it lists none."""
    domain = ElementTree.fromstring(xml)
    for disk in domain.iterfind("devices/disk"):
        for chain in disk.findall("backingStore"):
            disk.remove(chain)
    return ElementTree.tostring(domain, "unicode")


def relocated(saved: str, ours: str) -> str:
    """The saved XML with the label, the disks and the console's log of `ours`, which is the same node in this lab."""
    domain, own = ElementTree.fromstring(without_backing_files(saved)), ElementTree.fromstring(ours)
    for label, own_label in zip(domain.iterfind(LABEL), own.iterfind(LABEL), strict=False):
        label.attrib = own_label.attrib
    files = {_target(disk): disk.findall("source")[0].get("file", "") for disk in own.iterfind("devices/disk")}
    for disk in domain.iterfind("devices/disk"):
        if disk.get("device") == "disk" and _target(disk) in files:
            disk.findall("source")[0].set("file", files[_target(disk)])
    for log in domain.iterfind("devices/*/log"):
        log.set("file", own.findall("devices/serial/log")[0].get("file", ""))
    return ElementTree.tostring(domain, "unicode")


def foreign_parts(saved: str, ours: str) -> Iterator[str]:
    """What the domain would use of the machine that is not the lab's."""
    domain, own = ElementTree.fromstring(relocated(saved, ours)), ElementTree.fromstring(ours)
    own_files = {element.get("file") for element in own.iter()}
    for parent in domain, *domain.iterfind("devices"):
        allowed = DEVICES.__contains__ if parent is not domain else lambda tag: not tag.startswith("{")
        yield from (f"<{child.tag}>" for child in parent if not allowed(child.tag))
    yield from ("a disk that is no file" for disk in domain.iterfind("devices/disk") if disk.get("type") != "file")
    for interface in domain.iterfind("devices/interface"):
        if interface.get("type") not in ("network", "bridge", "udp"):
            yield f"an interface of the type {interface.get('type')}"
    for path, folders in _paths(domain):
        if path not in own_files and not posixpath.normpath(path).startswith(folders):
            yield path


def _paths(domain: Element) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each with the folders in which it may be."""
    by_tag: dict[str, tuple[str, ...]] = {"emulator": ("/usr/bin/qemu-", "/usr/libexec/qemu-")}
    by_tag["loader"] = FIRMWARE_FOLDERS
    by_tag["partition"] = ("/machine",)  # Of cgroups, which the lab's libvirt does not use.
    by_tag |= dict.fromkeys(["nvram", "kernel", "initrd", "dtb", "table"], PRIVATE_FOLDERS)
    for element in domain.iter():
        if (text := (element.text or "").strip()) and (element.tag in by_tag or text.startswith("/")):
            yield text, by_tag.get(element.tag, ("/dev/urandom",))
        if template := element.get("template"):
            yield template, by_tag["loader"]
        yield from (
            (element.attrib[name], PRIVATE_FOLDERS) for name in ("file", "path", "dir") if name in element.attrib
        )


def _target(disk: Element) -> str:
    return "".join(target.get("dev", "") for target in disk.iterfind("target"))
