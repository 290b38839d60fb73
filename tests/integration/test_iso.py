"""ISOs that the real xorriso has made."""

import pytest

from devenv.backends import iso
from devenv.config import restore
from devenv.engine import Ledger
from devenv.errors import UsageError
from devenv.labs import factory
from devenv.workload.images import UsersImage
from tests.support.images import make_iso


@pytest.mark.parametrize("firmware", [(), ("BIOS",), ("UEFI",), ("BIOS", "UEFI")])
def test_the_catalog_tells_which_firmware_boots_it(tmp_path, firmware):
    image = make_iso(tmp_path / "no-ending", *firmware)
    assert (iso.is_iso(image), iso.firmware_of(image)) == (True, set(firmware))


def test_a_name_makes_no_iso(tmp_path):
    (tmp_path / "short.iso").write_text("text")
    assert not iso.is_iso(tmp_path / "short.iso")


@pytest.mark.parametrize(("mode", "has", "lacks"), [("UEFI", "UEFI", "BIOS"), ("legacy", "BIOS", "UEFI")])
def test_a_vm_is_refused_an_iso_that_its_firmware_cannot_boot(tmp_path, mode, has, lacks):
    settings = restore({"BOOT_MODE": mode, "DEVENV_CONTROLLERS": "none"}, {"HOME": str(tmp_path)})
    assembly = factory.assemble(settings, Ledger(tmp_path / "test"))
    node = assembly.lab.nodes[0]
    UsersImage(assembly, tmp_path, [node], str(make_iso(tmp_path / "right.iso", has))).validate()
    with pytest.raises(UsageError, match=rf"node-0 has {has} firmware, and the ISO .*wrong.iso has no boot image"):
        UsersImage(assembly, tmp_path, [node], str(make_iso(tmp_path / "wrong.iso", lacks))).validate()
