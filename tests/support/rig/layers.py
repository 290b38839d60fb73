"""Images written from plain files, with no engine. Layers stay uncompressed, to be quick to build and pull."""

import hashlib
import io
import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.commands import SYSTEM_PATH
from tests.support.rig.paths import BUILDS, CACHE


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Folder:
    mode: int = 0o755
    owner: int = 0


@dataclass(frozen=True)
class Layer:
    path: Path
    digest: str


@dataclass(frozen=True)
class Image:
    layers: tuple[Layer, ...]
    config: bytes


def image(*layers, **config):
    """`config` takes the keys of an image's configuration, such as Cmd and User."""
    document = {
        "architecture": "amd64",
        "os": "linux",
        "created": "2026-01-01T00:00:00Z",
        "config": {**config, "Env": [f"PATH={SYSTEM_PATH}", *config.get("Env", [])]},
        "rootfs": {"type": "layers", "diff_ids": [layer.digest for layer in layers]},
        "history": [{"created": "2026-01-01T00:00:00Z"} for _ in layers],
    }
    return Image(layers, json.dumps(document).encode())


def layer(name, contents):
    """`contents` maps each path in the image to a file or folder to copy, a text, a Link or a Folder."""

    def fill(archive):
        for path, content in contents.items():
            _add(archive, path, content)

    return cached_layer(name, [part for path, content in contents.items() for part in (path, _identity(content))], fill)


def cached_layer(name, inputs, fill):
    """The layer that `fill` writes into an open tar archive, built once for these inputs."""

    def build(folder):
        with tarfile.open(folder / "layer.tar", "w", format=tarfile.GNU_FORMAT, copybufsize=1 << 20) as archive:
            fill(archive)
        (folder / "digest").write_text(_digest(folder / "layer.tar"))

    folder = Artifact(f"the {name} layer", BUILDS / "layers" / f"{name}-{fingerprint(*inputs)}", build).ensure()
    return Layer(folder / "layer.tar", (folder / "digest").read_text())


def archive_contents(images):
    """The files of a docker-archive that holds the images, by reference."""
    contents, manifest = {}, []
    for reference, item in images.items():
        config = f"{hashlib.sha256(item.config).hexdigest()}.json"
        layers = {f"{layer.digest.removeprefix('sha256:')}.tar": layer.path for layer in item.layers}
        contents |= {config: item.config.decode(), **layers}
        manifest.append({"Config": config, "RepoTags": [reference], "Layers": list(layers)})
    return {**contents, "manifest.json": json.dumps(manifest)}


def read_archive(path):
    """The first image of a docker-archive, as `docker save` writes it."""

    def unpack(folder):
        with tarfile.open(path) as archive:
            entry = json.load(archive.extractfile("manifest.json"))[0]
            (folder / "config").write_bytes(archive.extractfile(entry["Config"]).read())
            for index, name in enumerate(entry["Layers"]):
                with (folder / str(index)).open("wb") as copy:
                    source = archive.extractfile(name)
                    copy.writelines(iter(lambda source=source: source.read(1 << 20), b""))

    folder = Artifact(path.name, BUILDS / "layers" / f"archive-{fingerprint(_stamp(path))}", unpack).ensure()
    config = (folder / "config").read_bytes()
    digests = json.loads(config)["rootfs"]["diff_ids"]
    return Image(tuple(Layer(folder / str(index), digest) for index, digest in enumerate(digests)), config)


def _digest(path):
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def _stamp(path):
    return f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}"


def _identity(content):
    if not isinstance(content, Path):
        return repr(content)
    if content.is_relative_to(CACHE):
        return str(content)  # Named by its inputs already.
    return content if content.is_dir() else _stamp(content)


def _add(archive, path, content):
    if isinstance(content, Path):
        archive.add(content.resolve(), path, filter=_readable_by_all)
        return
    entry = tarfile.TarInfo(path)
    if isinstance(content, Link):
        entry.type, entry.linkname = tarfile.SYMTYPE, content.target
        archive.addfile(entry)
    elif isinstance(content, Folder):
        entry.type, entry.mode, entry.uid = tarfile.DIRTYPE, content.mode, content.owner
        archive.addfile(entry)
    else:
        entry.size = len(content.encode())
        archive.addfile(entry, io.BytesIO(content.encode()))


def _readable_by_all(entry):
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry
