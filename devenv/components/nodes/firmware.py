"""The VMs' firmware, which the lab brings along.

A domain names these files itself. If libvirt chose them, it would write its choice into the domain from 9.2 on, and
then refuse the domain once sushy-tools had switched Secure Boot or the boot mode.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from devenv.backends import boot_images
from devenv.backends.files import ensure_copied
from devenv.engine import Change


@dataclass(frozen=True)
class Firmware:
    folder: Path  # As libvirt sees it.

    @property
    def bios(self) -> Path:
        return self.folder / "bios-256k.bin"

    def code(self, *, secure: bool) -> Path:
        """The one for Secure Boot runs without it too, but boots more slowly."""
        return self.folder / ("OVMF_CODE_4M.secboot.fd" if secure else "OVMF_CODE_4M.fd")

    def variables(self, *, secure: bool) -> Path:
        """sushy-tools tells by the name whether Secure Boot is on.

        Neither has keys enrolled, since firmware that enforced signatures would refuse iPXE and most images.
        """
        return self.folder / ("OVMF_VARS_4M.secboot.fd" if secure else "OVMF_VARS_4M.fd")

    def ensure_installed(self, cache: Path) -> Iterator[Change]:
        originals = Firmware(boot_images.boot_loaders(cache).path)
        yield from ensure_copied(originals.bios, self.bios)
        for secure in False, True:
            yield from ensure_copied(originals.code(secure=secure), self.code(secure=secure))
            yield from ensure_copied(originals.variables(secure=False), self.variables(secure=secure))
