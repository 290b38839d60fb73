"""The images that hosts are given, and how they get onto the lab's image server."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from devenv.backends import commands, compression, iso, node_image, oci_artifacts
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.downloads import download, file_name, shown
from devenv.backends.files import remove, stamp
from devenv.components import prepare
from devenv.components.images import boot_files, http_images
from devenv.config import trains
from devenv.config.areas.images import BUILT_KUBERNETES, builds_node_image
from devenv.core import Assembly, OnLab, kinds
from devenv.core.proxies import using_proxies
from devenv.engine import Change, Step, Wait, Work, scope
from devenv.engine.modes import make_folder
from devenv.errors import DevenvError, InterruptError, UsageError
from devenv.model.nodes import GIB, Node
from devenv.model.workload import DiskImage
from devenv.workload.deployment import LIVE_ISO
from devenv.workload.live_iso import refuse_unbootable, tell_of_live_boot

STEP = "image"
FORMATS = ("raw", "qcow2", "vdi", "vmdk")
# The agent streams a raw image to the disk, but holds any other in memory, beside its own system.
SHARE_OF_MEMORY = 1 / 4


class Image(OnLab, ABC):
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
        listing = http_images.listing_of(self.path, self._algorithm)
        return DiskImage(self.url, self._url_of(listing), self._algorithm, self.format)

    def validate(self) -> None:
        """Raise for what is known to go wrong."""

    def steps(self) -> Iterator[Step]:
        yield Step(STEP, "launch", self._work, timeout=prepare.SLOW_NETWORK_SECONDS)

    def _work(self) -> Work:
        yield from http_images.ensure_checksum_file(self.assembly.context, self.path, self._algorithm)

    @property
    def _algorithm(self) -> str:
        return self.settings.image_checksum_type

    def _url_of(self, path: Path) -> str:
        return f"{self.lab.image_server}/{quote(str(path.relative_to(self.layout.html)))}"


class BuiltInImage(Image):
    """The test image, which `up` has put in place."""

    format = "qcow2"

    @property
    def path(self) -> Path:
        return self.layout.images / boot_files.TEST_IMAGE

    def validate(self) -> None:
        if not self.path.exists():
            raise UsageError(
                "this lab has no test image, which can only be built on Debian or Ubuntu",
                hint="Name an image of your own with --image.",
            )


class UsersImage(Image):
    """A file, a URL or an OCI artifact, for these `nodes`. Its served name changes when the source does."""

    def __init__(self, assembly: Assembly, folder: Path, nodes: Sequence[Node], source: str) -> None:
        super().__init__(assembly)
        self._folder, self._nodes = folder, nodes
        self._source = source
        self._name = source if oci_artifacts.REFERENCE.fullmatch(source) else shown(source)
        local = unquote(urlsplit(source).path) if source.startswith("file://") else source
        self._file = None if "://" in local else Path(local).resolve()

    @cached_property
    def path(self) -> Path:
        if self._blob:
            return self._folder / fingerprint(self._blob.digest)
        origin = f"{self._file} {stamp(self._file)}" if self._file else self._source
        # Some BMCs take no virtual media with another ending.
        suffix = ".iso" if ".iso" in Path(file_name(self._source).lower()).suffixes else ""
        return self._folder / (fingerprint(origin.encode(errors="replace")) + suffix)

    @property
    def format(self) -> str:
        """Until the image is served, this is a guess."""
        if self.path.exists():
            return format_of(self.path)
        is_plain = self._file and self._file.is_file() and not compression.is_compressed(self._file)
        return format_of(self._file) if self._file and is_plain else "raw"

    def validate(self) -> None:
        if self._file and not self._file.is_file():
            raise UsageError(f"{self._source} is not a file")
        if self._file and not compression.is_compressed(self._file):
            self._refuse_unfit(self._file)

    @cached_property
    def _blob(self) -> oci_artifacts.Blob | None:
        if not oci_artifacts.is_oci(self._source):
            return None
        with using_proxies(self.lab):
            return oci_artifacts.find_disk(self.settings.devenv_cache_dir, self._source)

    def _work(self) -> Work:
        if not self.path.exists():
            yield Change("create", f"a served copy of {self._name}", self._take)
        if self.format == LIVE_ISO:
            yield Wait(tell_of_live_boot, self._name, self.path, self._nodes)
        else:
            yield from super()._work()

    def _take(self) -> None:
        self.ledger.claim(kinds.PATH, self.path.parent.parent)
        self._remove_earlier()
        make_folder(self.path.parent)
        with tempfile.TemporaryDirectory(dir=self.path.parent) as work:
            source, ready = self._unpacked(Path(work)), Path(work, "ready")
            self._refuse_unfit(source)
            found = format_of(source)
            is_large = source.stat().st_size > min(node.memory_mib for node in self._nodes) * 2**20 * SHARE_OF_MEMORY
            if is_large and found not in ("raw", LIVE_ISO):
                scope.activity("converting the image to raw")
                commands.run(["qemu-img", "convert", "-f", found, "-O", "raw", source, ready], timeout=3600)
            else:
                for change in node_image.ensure_sparse_copy(source, ready):
                    change.apply()
            ready.chmod(0o644)
            ready.replace(self.path)

    def _unpacked(self, work: Path) -> Path:
        file = self._file or work / "download"
        if self._blob:
            self._blob.download(file)
        elif not self._file:
            download(self._source, file)
        if not compression.is_compressed(file):
            return file
        compression.decompress(file, work / "unpacked", self._name)
        return work / "unpacked"

    def _refuse_unfit(self, path: Path) -> None:
        node_image.refuse_packed(path, self._name)
        if iso.is_iso(path):
            refuse_unbootable(self.lab, self._name, path, self._nodes)
            return
        facts = node_image.describe(path)
        if facts["format"] not in FORMATS or not facts["virtual-size"]:
            raise UsageError(f"{self._name} is not an ISO, or a disk image in one of the formats {', '.join(FORMATS)}")
        refuse_too_large(self._name, facts["virtual-size"], self._nodes)

    def _remove_earlier(self) -> None:
        remove(self._folder)


class ClustersImage(UsersImage):
    def __init__(self, assembly: Assembly, stem: str, source: str) -> None:
        super().__init__(assembly, folder_of_cluster(assembly, stem), assembly.lab.nodes, source)

    def _remove_earlier(self) -> None:
        """They stay, since a Machine may yet be made from an earlier template."""


class NodeImage(Image):
    """The system that IMAGE_OS and KUBERNETES_VERSION pick, or that IMAGE_LOCATION and IMAGE_NAME name."""

    @property
    def path(self) -> Path:
        settings = self.settings
        is_raw = self.format in ("raw", LIVE_ISO)
        return self.layout.images / (settings.raw_image_name if is_raw else settings.image_name)

    @property
    def format(self) -> str:
        return self.settings.image_format

    def _work(self) -> Work:
        images = http_images.NodeImages(self.assembly.context, [self.path.name])
        if (artifact := images.artifact) and not artifact.ready:
            yield Change("create", f"{artifact.name} in the cache", partial(self._fetch, artifact))
        yield Wait(self._refuse_unfit, images.source(self.path))
        yield from images.ensure_served()
        yield from super()._work()

    def _fetch(self, artifact: Artifact) -> None:
        try:
            artifact.ensure()
        except DevenvError as error:
            if not isinstance(error, InterruptError) and not builds_node_image(self.settings):
                error.hint = "\n".join(self._other_ways())
            raise

    def _other_ways(self) -> Iterator[str]:
        settings = self.settings
        if "IMAGE_LOCATION" not in settings.given and settings.image_location == trains.former_location(
            settings.kubernetes_version
        ):
            known = ", ".join(sorted(trains.node_images()))
            yield f"Metal3 has left that server, and devenv knows the new address only of {known}."
        yield "Check the network, or name another image with IMAGE_LOCATION and IMAGE_NAME."
        yield f"`devenv image build` makes one with Kubernetes {BUILT_KUBERNETES}, which IMAGE_OS=debian then uses."

    def _refuse_unfit(self, source: Path) -> None:
        name = self.settings.image_name
        if self.path.name != self.settings.raw_image_name and compression.is_compressed(source):
            hint = "Unset IMAGE_FORMAT, and devenv unpacks it and serves it as a raw image."
            raise UsageError(f"IMAGE_FORMAT is {self.format}, but {name} is compressed", hint=hint)
        node_image.refuse_packed(source, self.path.name)
        if (found := format_of(source)) != self.format:
            hint = f"Set IMAGE_FORMAT={found}, or name another image." if found in (*FORMATS, LIVE_ISO) else ""
            raise UsageError(f"IMAGE_FORMAT is {self.format}, but {self.path.name} is {found}", hint=hint)
        if found == LIVE_ISO:
            refuse_unbootable(self.lab, name, source, self.lab.nodes)
            tell_of_live_boot(name, source, self.lab.nodes)
        else:
            refuse_too_large(name, node_image.describe(source)["virtual-size"], self.lab.nodes)


def format_of(image: Path) -> str:
    """In BMO's words."""
    return LIVE_ISO if iso.is_iso(image) else str(node_image.describe(image)["format"])


def refuse_too_large(name: str, size: int, nodes: Iterable[Node]) -> None:
    for node in nodes:
        if size > node.root_disk.size_bytes:
            raise UsageError(
                f"{name} takes {size / GIB:.1f} GiB, and {node.name}'s disk has {node.hardware.target_node_disk} GiB",
                hint="Raise TARGET_NODE_DISK and run `devenv up --recreate`, or use a smaller image.",
            )


def folder_of(assembly: Assembly, node: Node) -> Path:
    """Holds the image that the user gave this node, for as long as the node has it."""
    return assembly.layout.images / "provisioned" / node.name


def folder_of_cluster(assembly: Assembly, stem: str) -> Path:
    return assembly.layout.images / "provisioned" / f"cluster_{stem}"
