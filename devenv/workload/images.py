"""The images that hosts are given, and how they get onto the lab's image server."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from devenv.backends import commands, node_image
from devenv.backends.cache import fingerprint
from devenv.backends.downloads import download, file_name, shown
from devenv.backends.files import make_public_folder, remove, stamp
from devenv.engine import scope
from devenv.engine.steps import Change, Confirm, Step, Work
from devenv.errors import UsageError
from devenv.model.nodes import GIB, Node
from devenv.model.workload import DiskImage
from devenv.phases import folder, prepare, served
from devenv.phases.site import Site

STEP = "image"
PACKED = (".xz", ".bz2", ".gz", ".zst", ".zip")
FORMATS = ("raw", "qcow2", "vdi", "vmdk")
# The agent streams a raw image to the disk, but holds any other in memory, beside its own system.
SHARE_OF_MEMORY = 1 / 4


class Image(ABC):
    def __init__(self, site: Site) -> None:
        self._site = site

    @property
    @abstractmethod
    def path(self) -> Path:
        """Where it is served from."""

    @property
    @abstractmethod
    def format(self) -> str: ...

    @property
    def url(self) -> str:
        return self._url_of(self.path)

    @property
    def served(self) -> DiskImage:
        listing = served.listing_of(self.path, self._algorithm)
        return DiskImage(self.url, self._url_of(listing), self._algorithm, self.format)

    def refuse(self) -> None:  # noqa: B027
        """Raise for what is known to go wrong."""

    def steps(self) -> Iterator[Step]:
        yield Step(STEP, "launch", self._work, timeout=prepare.SLOW_NETWORK_SECONDS)

    def _work(self) -> Work:
        yield from served.listed(self._site, self.path, self._algorithm)

    @property
    def _algorithm(self) -> str:
        return self._site.settings.image_checksum_type

    def _url_of(self, path: Path) -> str:
        return f"{self._site.lab.image_server}/{quote(str(path.relative_to(self._site.layout.html)))}"


class BuiltInImage(Image):
    """The test image, which `up` has put in place."""

    format = "qcow2"

    @property
    def path(self) -> Path:
        return self._site.layout.images / prepare.TEST_IMAGE

    def refuse(self) -> None:
        if not self.path.exists():
            raise UsageError(
                "this lab has no test image, which can only be built on Debian or Ubuntu",
                hint="Name an image of your own with --image.",
            )


class UsersImage(Image):
    """A file or a URL, for one node. Its served name changes when the source does."""

    def __init__(self, site: Site, node: Node, source: str) -> None:
        super().__init__(site)
        self._node = node
        self._source = source
        local = unquote(urlsplit(source).path) if source.startswith("file://") else source
        self._file = None if "://" in local else Path(local).resolve()

    @cached_property
    def path(self) -> Path:
        origin = f"{self._file} {stamp(self._file)}" if self._file else self._source
        return folder_of(self._site, self._node) / fingerprint(origin.encode(errors="replace"))

    @property
    def format(self) -> str:
        return str(node_image.describe(self.path)["format"])

    def refuse(self) -> None:
        if file_name(self._source).endswith(PACKED):
            raise UsageError(f"{shown(self._source)} is compressed", hint="Unpack it, and name the result.")
        if self._file and not self._file.is_file():
            raise UsageError(f"{self._source} is not a file")
        if self._file:
            self._refuse_unfit(self._file)

    def _work(self) -> Work:
        if not self.path.exists():
            yield Change("create", f"a served copy of {shown(self._source)}", self._take)
        yield from super()._work()

    def _take(self) -> None:
        self._site.ledger.claim(folder.PATH, self.path.parent.parent)
        remove(self.path.parent)
        make_public_folder(self.path.parent)
        with tempfile.TemporaryDirectory(dir=self.path.parent) as work:
            source, ready = self._file or Path(work, "download"), Path(work, "ready")
            if not self._file:
                download(self._source, source)
                self._refuse_unfit(source)
            found = node_image.describe(source)["format"]
            if found != "raw" and source.stat().st_size > self._node.memory_mib * 2**20 * SHARE_OF_MEMORY:
                scope.activity("converting the image to raw")
                commands.run(["qemu-img", "convert", "-f", found, "-O", "raw", source, ready], timeout=3600)
            else:
                for change in node_image.copied_sparsely(source, ready):
                    change.apply()
            ready.replace(self.path)

    def _refuse_unfit(self, path: Path) -> None:
        facts, name = node_image.describe(path), shown(self._source)
        if facts["format"] not in FORMATS or not facts["virtual-size"]:
            raise UsageError(f"{name} is not a disk image in one of the formats {', '.join(FORMATS)}")
        refuse_too_large(name, facts["virtual-size"], [self._node])


class NodeImage(Image):
    """The system that IMAGE_OS and KUBERNETES_VERSION pick, or that IMAGE_LOCATION and IMAGE_NAME name."""

    @property
    def path(self) -> Path:
        settings = self._site.settings
        return self._site.layout.images / (settings.raw_image_name if self.format == "raw" else settings.image_name)

    @property
    def format(self) -> str:
        return self._site.settings.image_format

    def _work(self) -> Work:
        images = served.NodeImages(self._site, [self.path.name])
        if (artifact := images.artifact) and not artifact.ready:
            yield Change("create", f"{artifact.name} in the cache", artifact.ensure)
        yield Confirm(partial(self._refuse_unfit, images.source(self.path)))
        yield from images.served()
        yield from super()._work()

    def _refuse_unfit(self, source: Path) -> None:
        facts = node_image.describe(source)
        if self.format not in (facts["format"], "live-iso"):
            raise UsageError(f"IMAGE_FORMAT is {self.format}, but {self.path.name} is {facts['format']}")
        refuse_too_large(self._site.settings.image_name, facts["virtual-size"], self._site.lab.nodes)


def refuse_too_large(name: str, size: int, nodes: Iterable[Node]) -> None:
    for node in nodes:
        if size > node.root_disk.size_bytes:
            raise UsageError(
                f"{name} takes {size / GIB:.1f} GiB, and {node.name}'s disk has {node.hardware.target_node_disk} GiB",
                hint="Raise TARGET_NODE_DISK and run `devenv up --recreate`, or use a smaller image.",
            )


def folder_of(site: Site, node: Node) -> Path:
    """Holds the image that the user gave this node, for as long as the node has it."""
    return site.layout.images / "provisioned" / node.name
