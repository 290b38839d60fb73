"""Writing an image: the checks that the real agent makes, without the disk."""

import base64
import hashlib
import logging
from dataclasses import dataclass
from functools import partial
from typing import Any

from devenv.fake import checksums, disks
from devenv.fake.config import MIB, PLACEHOLDER
from devenv.fake.downloads import Chunks, DownloadError, Downloads, OutOfReachError
from devenv.fake.errors import CommandError
from devenv.fake.node import Node
from devenv.fake.state import AgentState, Deployment

log = logging.getLogger(__name__)

HEADER_BYTES = 2**16
# For each format: where its mark is, and the mark.
SIGNATURES = {
    "qcow2": (0, b"QFI\xfb"),
    "vmdk": (0, b"KDMV"),
    "vhdx": (0, b"vhdxfile"),
    "vhd": (0, b"conectix"),
    "vdi": (0x40, b"\x7f\x10\xda\xbe"),
    "iso": (0x8001, b"CD001"),
}


@dataclass(frozen=True)
class Content:
    digest: str
    size: int
    format: str | None  # None is the lab's placeholder, which stands for an image of any format.
    virtual_size: int
    has_backing_file: bool = False


def plan(node: Node, record: dict[str, Any], info: dict[str, Any]) -> Deployment:
    """From the `image_info` of Ironic's step."""
    root = disks.root_device(node, record)
    authorization = base64.b64decode(info.get("image_request_authorization") or "").decode()
    if not authorization and info.get("image_server_auth_strategy") == "http_basic":
        account = f"{info['image_server_user']}:{info['image_server_password']}"
        authorization = f"Basic {base64.b64encode(account.encode()).decode()}"
    if not (checksum := info.get("os_hash_value") or info.get("checksum")):
        raise CommandError("Image checksum is not available")
    return Deployment(
        url=info["urls"][0],
        authorization=authorization or None,
        checksum=checksum,
        algorithm=info.get("os_hash_algo"),
        format=info.get("disk_format"),
        is_streamed=bool(info.get("stream_raw_images")) and info.get("disk_format") == "raw",
        device=root["name"],
        device_size=root["size"],
    )


async def write(node: Node, agent: AgentState, image: Deployment, downloads: Downloads) -> None:
    try:
        algorithm, digest = await checksums.expected(downloads, image, allows_md5=agent.allows_md5)
        content = await downloads.read(image.url, partial(examine, algorithm), (algorithm, digest), image.authorization)
    except DownloadError as error:
        raise CommandError(f"Download of image failed: {error}") from error
    except OutOfReachError as reason:
        log.info("%s: takes the image unchecked, because %s", node.spec.name, reason)
    else:
        _check_download(node, image, content, digest)
        _check_format(agent, image, content)
        if content.virtual_size > image.device_size:
            raise CommandError(
                f"Writing image to device {image.device} failed: "
                f"the image takes {content.virtual_size} bytes, and the device has {image.device_size}"
            )
    disks.wipe(node, [image.device])
    node.state.has_image, node.state.image_device = True, image.device


async def examine(algorithm: str, chunks: Chunks) -> Content:
    hashed, header, size = hashlib.new(algorithm), b"", 0
    async for chunk in chunks:
        hashed.update(chunk)
        header += chunk[: HEADER_BYTES - len(header)]
        size += len(chunk)
    found = next((name for name, (place, mark) in SIGNATURES.items() if header.startswith(mark, place)), "raw")
    if found == "qcow2":
        return Content(hashed.hexdigest(), size, found, int.from_bytes(header[24:32]), any(header[8:16]))
    return Content(hashed.hexdigest(), size, None if header == PLACEHOLDER.encode() else found, size)


def _check_download(node: Node, image: Deployment, content: Content, digest: str) -> None:
    """The agent streams a raw image to the disk, and holds any other in memory."""
    room, place = (image.device_size, image.device) if image.is_streamed else (node.spec.memory_mib * MIB, "memory")
    if content.size > room:
        raise CommandError(f"Download of image failed: No space left on device, as {place} takes only {room} bytes")
    if content.digest != digest:
        raise CommandError(f"Image failed to verify against checksum {digest}: it has {content.digest}")


def _check_format(agent: AgentState, image: Deployment, content: Content) -> None:
    found = content.format
    if found is None:
        return
    if image.format == "raw":
        if found not in ("raw", "iso"):
            raise CommandError(f"found no valid partition table after writing a {found} image as a raw one")
    elif content.has_backing_file:
        raise CommandError("Image failed safety check: it refers to another file")
    elif found not in agent.image_formats:
        raise CommandError(f"Detected image format was {found}, which Ironic does not permit")
    elif image.format not in (None, "unknown", found):
        raise CommandError(f"Expected format was {image.format}, and the image is {found}")
