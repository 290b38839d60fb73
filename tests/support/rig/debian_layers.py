"""The Debian system, cut into one layer that all images share and a few that only some need."""

import re
import struct
import tarfile

from devenv.backends.commands import run
from tests.support.rig.debian import PACKAGES, files_of, root_file_system
from tests.support.rig.layers import cached_layer

EFFECTIVE_REVISION_2 = 0x02000001
UNWANTED = re.compile(r"(dev|etc/apt|var/cache/apt|var/lib/apt/lists|var/log)/.*[^/]|etc/machine-id")


def base_layer():
    root = root_file_system()
    others = [name for group, names in PACKAGES["layers"].items() if group != "base" for name in names]

    def fill(archive):
        elsewhere = files_of(root, others)

        def keep(entry):
            return None if entry.name in elsewhere or UNWANTED.fullmatch(entry.name) else entry

        for path in sorted(root.iterdir()):
            archive.add(path, path.name, filter=keep)

    return cached_layer("base", [str(root), UNWANTED.pattern, *others], fill)


def package_layer(group):
    root = root_file_system()
    packages = PACKAGES["layers"][group]

    def fill(archive):
        for name in sorted(files_of(root, packages)):
            archive.add(root / name, name)

    return cached_layer(group, [str(root), *packages], fill)


def with_capabilities(program, *numbers):
    """A program of /usr/sbin that has these capabilities even for an ordinary user, as in the published images."""
    source, bits = root_file_system() / "usr/sbin" / program, sum(1 << number for number in numbers)

    def fill(archive):
        archive.format = tarfile.PAX_FORMAT
        entry = archive.gettarinfo(source, f"usr/sbin/{program}")
        value = struct.pack("<5I", EFFECTIVE_REVISION_2, bits, bits, 0, 0)
        entry.pax_headers = {"SCHILY.xattr.security.capability": value.decode("ascii")}
        with source.open("rb") as file:
            archive.addfile(entry, file)

    return cached_layer(f"capable-{program}", [str(source), str(bits)], fill)


def with_libraries(*programs):
    """Layer contents: programs of the Debian system, and the libraries that they load."""
    root = root_file_system()
    libraries = re.findall(r"(/\S+) \(0x", run(["chroot", root, "ldd", *programs]))
    paths = sorted({*programs, *libraries})
    resolved = run(["chroot", root, "realpath", *paths]).splitlines()
    return {path[1:]: root / real[1:] for path, real in zip(paths, resolved, strict=True)}
