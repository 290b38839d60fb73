"""Pinned programs such as etcd and kubectl: the user's own if it has the pinned version, else conda-forge's."""

import contextlib
import functools
import re
import shutil
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

from devenv.backends import machine
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.commands import CommandError, run
from devenv.backends.downloads import download
from devenv.backends.libraries import IMPORTING
from devenv.engine.atomic import write_atomically
from devenv.errors import DevenvError, HostError
from devenv.resources import PINS

OF_THE_HOST, OF_THE_NODE_IMAGE = PINS / "tools.toml", PINS / "node-image.toml"
# In a process of its own, since the library holds Python's lock meanwhile, and so would stop every other step.
EXTRACT = "import sys; from rattler.package_streaming import extract; extract(*sys.argv[1:])"


@dataclass(frozen=True)
class Tool:
    """The path of a program. If there is an `artifact`, the program exists once the artifact is ready."""

    path: Path
    artifact: Artifact | None

    def ensure(self) -> Path:
        if self.artifact:
            self.artifact.ensure()
        return self.path


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    build: str
    format: str
    sha256: str
    programs: dict[str, str]
    folder: str = ""  # One of the package's own, which its programs need.

    @property
    def label(self) -> str:
        return f"{self.name}-{self.version}-{self.build}"

    @property
    def url(self) -> str:
        with IMPORTING:
            from rattler import Channel

        return f"{Channel('conda-forge').base_url.rstrip('/')}/linux-64/{self.label}.{self.format}"


def tool(name: str, cache: Path) -> Tool:
    package = package_by_program()[name]
    found = shutil.which(name)
    if found and _version_of(Path(found), package.programs[name], cache) == package.version:
        return Tool(Path(found).absolute(), None)
    return pinned_program(name, cache)


def tool_of_version(name: str, version: str | None, cache: Path) -> Tool:
    """A tool in the given version. Any version but the pinned one must be on the user's PATH."""
    package = package_by_program()[name]
    if (wanted := (version or package.version).removeprefix("v")) == package.version:
        return tool(name, cache)
    found = shutil.which(name)
    if not found or _version_of(Path(found), package.programs[name], cache) != wanted:
        setting = f"{name.upper()}_VERSION"
        raise HostError(
            f"{setting} asks for {name} {wanted}, which is not on your PATH; devenv fetches {package.version}",
            hint=f"Install that version, or unset {setting}.",
        )
    return Tool(Path(found).absolute(), None)


def is_at_least(program: Path, version: str, cache: Path) -> bool:
    """For a program that has a pin, which says how to ask it."""
    found = _version_of(program, package_by_program()[program.name].programs[program.name], cache)
    return numbers_in(found) >= numbers_in(version)


def numbers_in(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def pinned_version(name: str) -> str:
    return package_by_program()[name].version


def pinned_program(name: str, cache: Path) -> Tool:
    """conda-forge's build, whatever the user's PATH has. It may be one of those that only the node image needs."""
    package = (package_by_program(OF_THE_NODE_IMAGE) | package_by_program())[name]
    folder = cache / "tools" / f"{package.label}-{fingerprint(package.sha256, *package.programs)}"
    return Tool(folder / "bin" / name, Artifact(package.name, folder, functools.partial(install, package, cache)))


@functools.cache
def package_by_program(pins: Path = OF_THE_HOST) -> dict[str, Package]:
    packages = (Package(name, **pin) for name, pin in tomllib.loads(pins.read_text()).items())
    return {program: package for package in packages for program in package.programs}


def install(package: Package, cache: Path, folder: Path) -> None:
    """Put the package's programs in `folder`/bin. They need none of its dependencies."""
    machine.require_x86_64()
    archive = cache / "downloads" / f"{package.label}.{package.format}"
    download(package.url, archive, sha256=package.sha256)
    (folder / "bin").mkdir()
    with tempfile.TemporaryDirectory(dir=folder) as unpacked:
        try:
            run([sys.executable, "-I", "-c", EXTRACT, archive, unpacked], timeout=3600)
        except CommandError as error:
            raise DevenvError(f"cannot unpack {archive}: {error.output.strip().splitlines()[-1]}") from error
        if package.folder:
            Path(unpacked, package.folder).rename(folder / package.folder)
        for program in package.programs:
            Path(unpacked, "bin", program).rename(folder / "bin" / program)
    archive.unlink()


def _version_of(program: Path, arguments: str, cache: Path) -> str:
    """The program's version. Asking can take a second, so the answer is cached until the file changes."""
    stat = program.stat()
    note = cache / "tools" / "versions" / fingerprint(f"{program} {stat.st_ino} {stat.st_size} {stat.st_ctime_ns}")
    with contextlib.suppress(OSError):
        if remembered := note.read_text():
            return remembered
    version = _ask_version(program, arguments)
    with contextlib.suppress(OSError):
        write_atomically(note, version.encode())
    return version


def _ask_version(program: Path, arguments: str) -> str:
    # minikube and tilt write to the home folder even for this.
    with tempfile.TemporaryDirectory() as home, contextlib.suppress(CommandError, OSError):
        output = run([program, *arguments.split()], timeout=30, env={"HOME": home, "MINIKUBE_HOME": home})
        if version := re.search(r"\d+\.\d+\.\d+", output):
            return version.group()
    return "unknown"
