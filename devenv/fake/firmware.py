"""Firmware updates. A real BMC learns the component and the version from the file, and ours from the file's name."""

import logging
import re
from urllib.parse import unquote, urlsplit

from devenv.fake.downloads import DownloadError, Downloads
from devenv.fake.node import Node

log = logging.getLogger(__name__)

VERSION = re.compile(r"\d+(\.\d+)+")


async def update(node: Node, url: str, downloads: Downloads) -> None:
    """The BMC runs its new firmware at once, and the BIOS from the next boot."""
    state = node.state
    try:
        await downloads.require(url)
    except DownloadError as error:
        state.update_error = f"cannot download the firmware: {error}"
        log.info("%s: %s", node.spec.name, state.update_error)
        return
    state.update_error = None
    name = unquote(urlsplit(url).path).rpartition("/")[2].lower()
    if "bmc" in name:
        state.bmc_version = _version(name, state.bmc_version)
    else:
        state.pending_bios_version = _version(name, state.bios_version)
    log.info("%s: took the firmware %s", node.spec.name, name)


def _version(name: str, current: str) -> str:
    """A name without a version raises the minor number, as any update does on a VM."""
    if found := VERSION.search(name):
        return found[0]
    major, minor, *rest = current.split(".")
    return ".".join([major, str(int(minor) + 1), *rest])
