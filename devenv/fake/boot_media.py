"""What Ironic has put on the medium from which a node boots: an ISO image, or a script for iPXE."""

import re
from dataclasses import dataclass

from devenv.fake.downloads import Chunks, DownloadError, Downloads, OutOfReachError
from devenv.fake.state import BootedSystem

AGENT_PARAMETER = b"ipa-api-url="
TOKEN_PARAMETER = re.compile(rb'ipa-agent-token="?([\w-]+)[\s"]')
# The first jump in Ironic's script says what boots.
FIRST_JUMP = re.compile(r"^goto (\w+)", re.MULTILINE)
SYSTEMS: dict[str, BootedSystem] = {"boot_ramdisk": "live", "boot_whole_disk": "disk"}


@dataclass(frozen=True)
class BootImage:
    has_agent: bool
    token: str | None = None


async def boot_image(downloads: Downloads, url: str) -> BootImage:
    """Ironic puts the agent's parameters on the kernel command line inside the image."""
    return await downloads.read(url, _scan, purpose=url)


async def system_in_image(downloads: Downloads, url: str) -> BootedSystem:
    try:
        return "agent" if (await boot_image(downloads, url)).has_agent else "live"
    except DownloadError:
        return "disk"
    except OutOfReachError:
        return "live"  # Ironic serves the images that it makes itself.


async def system_on_network(downloads: Downloads, boot_url: str | None, mac: str) -> BootedSystem:
    """A node for which Ironic has no script gets an agent, so that it can be inspected."""
    try:
        script = await downloads.text(f"{boot_url}/pxelinux.cfg/{mac.replace(':', '-')}") if boot_url else ""
    except (DownloadError, OutOfReachError):
        return "agent"
    jump = FIRST_JUMP.search(script)
    return SYSTEMS.get(jump[1], "agent") if jump else "agent"


async def _scan(chunks: Chunks) -> BootImage:
    window, has_agent = b"", False
    async for chunk in chunks:
        window = window[-256:] + chunk
        has_agent = has_agent or AGENT_PARAMETER in window
        if found := TOKEN_PARAMETER.search(window):
            return BootImage(has_agent=True, token=found[1].decode())
    return BootImage(has_agent)
