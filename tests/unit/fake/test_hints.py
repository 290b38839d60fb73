import pytest

from devenv.fake import checksums, hints
from devenv.fake.errors import CommandError

DEVICES = [
    {"name": "/dev/sda", "size": 50 << 30, "model": "Fast Disk 9", "serial": ["A1", "old"], "rotational": False},
    {"name": "/dev/vda", "size": 8 << 30, "model": None, "serial": "B2", "rotational": True},
]
DIGEST = "ab" * 32


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ({"name": "/dev/vda"}, "vda"),
        ({"name": "s== /dev/sda"}, "sda"),
        ({"name": "s!= /dev/sda"}, "vda"),
        ({"name": "<or> /dev/sdz <or> /dev/vda"}, "vda"),
        ({"model": "fast disk 9"}, "sda"),
        ({"model": "<in> Disk"}, "sda"),
        ({"model": "Fast"}, ""),
        ({"serial": "a1"}, "sda"),
        ({"size": 8}, "vda"),
        ({"size": ">= 8"}, "sda vda"),
        ({"size": "=9"}, "sda"),
        ({"size": "< 50"}, "vda"),
        ({"rotational": False}, "sda"),
        ({"rotational": "yes", "size": 50}, ""),
        ({"wwn": "0x5000"}, ""),
    ],
)
def test_a_device_must_satisfy_every_hint(wanted, found):
    assert " ".join(device["name"][5:] for device in hints.matching(DEVICES, wanted)) == found


@pytest.mark.parametrize("wanted", [{"colour": "red"}, {"size": "big"}, {"name": ""}, {"rotational": "somewhat"}])
def test_a_hint_without_sense_is_refused(wanted):
    with pytest.raises(CommandError, match="failed to validate"):
        hints.matching(DEVICES, wanted)


@pytest.mark.parametrize(
    "text", [f"{DIGEST}\n", f"{'0' * 64}  b.img\n{DIGEST} *a.img\n", f"# a.img\nSHA256 (a.img) = {DIGEST}"]
)
def test_a_checksum_file_gives_the_digest_of_its_image(text):
    assert checksums.listed(text, "a.img") == DIGEST


@pytest.mark.parametrize(
    ("text", "error"), [("\n", "Empty"), ("<html>", "Invalid"), (f"{DIGEST}  aa.img", "does not contain name a.img")]
)
def test_a_checksum_file_without_the_digest_is_refused(text, error):
    with pytest.raises(CommandError, match=error):
        checksums.listed(text, "a.img")
