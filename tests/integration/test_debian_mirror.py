"""Debian's real files, from a mirror of our own that may have changed them."""

import shutil

import pytest

from devenv.backends import commands
from devenv.backends.boot_images import mirror
from devenv.backends.boot_images.mirror import INDEX, Suite
from devenv.backends.downloads import download
from devenv.errors import DevenvError

PACKAGE = "libacl1"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, (url, _) = tmp_path_factory.mktemp("debian"), mirror._mirror()
    for path in "dists/bookworm/InRelease", f"dists/bookworm/{INDEX}", Suite("bookworm")._entry(PACKAGE)["Filename"]:
        download(f"{url}/{path}", folder / path)
    return folder


@pytest.fixture
def copy(originals, tmp_path, served):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    with commands.adding({mirror.SETTING: served}):
        yield tmp_path


def test_packages_come_with_their_dependencies_and_their_links(copy):
    suite = Suite("bookworm")
    assert suite.with_dependencies([PACKAGE]) == {PACKAGE, "libc6", "libgcc-s1", "gcc-12-base"}
    assert "mawk" in (names := suite.with_dependencies(["base-files", "mawk"]))  # The first needs some awk.
    assert "gawk" not in names
    suite.unpack([PACKAGE], copy / "tree")
    (link,) = copy.glob("tree/**/libacl.so.1")
    assert link.is_symlink()
    assert link.read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("file", "complaint"),
    [
        ("InRelease", "does not bear Debian's signature"),
        ("Packages.xz", "not what Debian"),
        ("*.deb", "not what Debian"),
    ],
)
def test_a_changed_file_is_refused(copy, file, complaint):
    (path,) = copy.rglob(file)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(DevenvError, match=complaint):
        Suite("bookworm").unpack([PACKAGE], copy / "tree")
    assert not (copy / "tree").exists()


def test_one_suite_cannot_pass_for_another(copy):
    (copy / "dists/bookworm").rename(copy / "dists/trixie")
    with pytest.raises(DevenvError, match="is that of bookworm"):
        Suite("trixie")
