import contextlib
import hashlib
import io
import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devenv.backends.archives import extract
from devenv.backends.upstream_agent import local_agent, upstream_agent
from devenv.errors import DevenvError, UsageError

FILE, FOLDER, SYMLINK, HARDLINK = tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE


def pack(archive, *entries):
    """Each entry is a name, a type, and the content or the link's target."""
    with tarfile.open(archive, "w:gz" if archive.suffix == ".gz" else "w") as tar:
        for name, kind, text in entries:
            member = tarfile.TarInfo(name)
            member.type, member.mode = kind, 0o4550
            member.size, member.linkname = (len(text), "") if kind == FILE else (0, text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return archive


def test_a_layer_is_unpacked_as_if_its_folder_were_the_root(tmp_path):
    root = tmp_path / "root"
    entries = [
        ("./usr/bin", FOLDER, ""),
        ("bin", SYMLINK, "/usr/bin"),
        ("bin/manager", FILE, "program"),
        ("/manager", SYMLINK, "/bin/manager"),
        ("copy", HARDLINK, "usr/bin/manager"),
        ("pipe", tarfile.FIFOTYPE, ""),
    ]
    extract(pack(tmp_path / "layer.tar.gz", *entries), root)
    assert (root / "manager").resolve() == root / "usr/bin/manager"
    assert (root / "copy").read_text() == "program"
    assert (root / "manager").stat().st_mode & 0o7777 == 0o750
    assert not (root / "pipe").exists()


def test_refuses_a_name_that_climbs(tmp_path):
    with pytest.raises(DevenvError, match="leads outside"):
        extract(pack(tmp_path / "a.tar", ("../escaped", FILE, "")), tmp_path / "root")
    assert not (tmp_path / "escaped").exists()


def test_does_not_follow_a_link_that_was_in_the_folder_before(tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "root/out").symlink_to(tmp_path)
    with pytest.raises(DevenvError, match="leads outside"):
        extract(pack(tmp_path / "a.tar", ("out/escaped", FILE, "")), tmp_path / "root")
    assert not (tmp_path / "escaped").exists()


NAMES = st.sampled_from(["a", "b", "a/b", "a/keep", "b/keep", "{outside}/keep"])
TARGETS = st.sampled_from([".", "..", "../keep", "a", "a/..", "b/../keep", "{outside}", "{outside}/keep"])


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(st.tuples(NAMES, st.sampled_from([SYMLINK, FILE, HARDLINK, FOLDER]), TARGETS), min_size=2, max_size=5))
def test_nothing_outside_is_changed_or_linked_to(tmp_path_factory, entries):
    outside = tmp_path_factory.mktemp("outside")
    root, keep = outside / "root", outside / "keep"
    keep.write_text("mine")
    entries = [(name.format(outside=outside), kind, text.format(outside=outside)) for name, kind, text in entries]
    with contextlib.suppress(DevenvError):
        extract(pack(outside / "a.tar", *entries), root)
    assert {path.name for path in outside.iterdir()} == {"a.tar", "keep", "root"}
    assert (keep.read_text(), keep.stat().st_nlink) == ("mine", 1)
    assert all(Path(os.path.realpath(path)).is_relative_to(root) for path in root.rglob("*"))


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_a_cut_archive_is_an_error(tmp_path, name):
    archive = pack(tmp_path / name, ("big", FILE, str(list(range(20_000)))))
    os.truncate(archive, archive.stat().st_size // 2)
    with pytest.raises(DevenvError, match="cannot unpack"):
        extract(archive, tmp_path / "root")


def test_a_web_page_is_not_an_archive(tmp_path):
    (tmp_path / "a.tar").write_text("<html>")
    with pytest.raises(DevenvError, match="not a tar archive"):
        extract(tmp_path / "a.tar", tmp_path / "root")


class TestAgentArchives:
    @staticmethod
    def pack_agent(archive, stem, kernel="kernel"):
        return pack(archive, (f"{stem}.kernel", FILE, kernel), (f"{stem}.initramfs", FILE, "ramdisk"))

    @staticmethod
    def contents(artifact):
        return {path.name: path.read_text() for path in artifact.ensure().glob("[!.]*")}

    @pytest.fixture
    def archive(self, tmp_path):
        return self.pack_agent(tmp_path / "ipa-centos9-stable-2026.1.tar.gz", "ipa-centos9-stable-2026.1")

    @pytest.fixture
    def agent(self, tmp_path):
        return upstream_agent(tmp_path / "cache", base_uri=tmp_path.as_uri(), flavor="centos9", branch="stable/2026.1")

    def test_is_used_without_a_checksum_if_none_is_published(self, archive, agent):
        assert self.contents(agent) == {
            "ironic-python-agent.kernel": "kernel",
            "ironic-python-agent.initramfs": "ramdisk",
        }

    def test_must_match_a_published_checksum(self, archive, agent):
        published = Path(f"{archive}.sha256")
        published.write_text(f"{'0' * 64}  {archive.name}\n")
        with pytest.raises(DevenvError, match="wrong checksum"):
            agent.ensure()
        assert not agent.ready
        published.write_text(f"{hashlib.sha256(archive.read_bytes()).hexdigest()}  {archive.name}\n")
        assert len(self.contents(agent)) == 2

    def test_an_unpublished_one_names_the_settings(self, agent):
        with pytest.raises(DevenvError, match=r"2026\.1\.tar\.gz does not exist") as failure:
            agent.ensure()
        assert "IPA_FLAVOR" in failure.value.hint

    def test_a_local_one_is_taken_again_when_it_changes(self, tmp_path):
        for kernel in ("first", "second" * 9000):
            self.pack_agent(tmp_path / "ironic-python-agent.tar", "ironic-python-agent", kernel)
            assert self.contents(local_agent(tmp_path / "cache", tmp_path))["ironic-python-agent.kernel"] == kernel

    def test_a_local_one_must_exist_and_be_complete(self, tmp_path):
        with pytest.raises(UsageError, match=r"no .*ironic-python-agent\.tar"):
            local_agent(tmp_path / "cache", tmp_path)
        pack(tmp_path / "ironic-python-agent.tar", ("a.kernel", FILE, ""))
        with pytest.raises(DevenvError, match=r"one \*\.initramfs file, and holds 0"):
            local_agent(tmp_path / "cache", tmp_path).ensure()
