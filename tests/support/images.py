"""Images as people have them."""

import bz2
import gzip
import lzma
import subprocess

import zstandard

from devenv.backends import boot_images
from devenv.backends.boot_images.test_system import BOOT_OPTIONS
from tests.support.labs import CACHE

PACKERS = {".gz": gzip.compress, ".xz": lzma.compress, ".bz2": bz2.compress, ".zst": zstandard.compress}


def make_iso(path, *firmware):
    """With boot images that only look the part, unless the folder beside it has real ones."""
    content = path.with_suffix(".content")
    content.mkdir(exist_ok=True)
    for file in content / "isolinux.bin", content / "esp.img":
        if not file.exists():
            file.write_bytes(b"not a boot loader\n" * 256)
    options = [option for name in firmware for option in BOOT_OPTIONS[name]]
    if len(firmware) == 2:  # A hybrid with a partition table, as distributions publish.
        options += BOOT_OPTIONS["hybrid"]
    subprocess.run(["xorriso", "-as", "mkisofs", "-quiet", "-r", *options, "-o", path, content], check=True)
    return path


def make_live_iso(path):
    boot_images.make_live_iso(CACHE, path)
    return path
