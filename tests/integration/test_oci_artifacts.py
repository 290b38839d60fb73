"""Disk images in a real registry, pulled by the real crane."""

import hashlib

import pytest

from devenv.backends import commands
from devenv.backends.oci_artifacts import find_disk
from devenv.errors import DevenvError, UsageError
from tests.support.labs import CACHE
from tests.support.registry import CONTAINER_CONFIG


@pytest.fixture
def pull(repository, tmp_path):
    def pull(ending):
        with commands.adding(repository.login):
            find_disk(CACHE, repository.url + ending).download(tmp_path / "a disk")
        return (tmp_path / "a disk").read_bytes()

    return pull


def test_a_tag_or_a_digest_names_a_file(repository, pull):
    first = repository.push("latest", b"\xff first")["digest"]
    repository.push("latest", b"second")
    assert [pull(":latest"), pull(""), pull(f"@{first}")] == [b"second", b"second", b"\xff first"]


def test_an_index_gives_its_raw_image_for_x86(repository, pull):
    others = {("aarch64", "raw"): b"arm", ("x86_64", "hyperv"): b"vhdx"}
    repository.push_index("all", others | {("x86_64", "qemu"): b"qcow2", ("amd64", "applehv"): b"raw"})
    assert pull(":all") == b"raw"
    repository.push_index("others", others)
    with pytest.raises(UsageError, match="has no raw or qcow2 image for x86_64"):
        pull(":others")


def test_what_is_no_disk_image_is_refused(repository, pull):
    repository.push("container", b"layer", config=CONTAINER_CONFIG)
    repository.push("two", b"kernel", b"ramdisk")
    for ending, complaint in (":container", "is a container image"), (":two", "holds 2 files"), (": x", "of the form"):
        with pytest.raises(UsageError, match=complaint):
            pull(ending)
    with pytest.raises(DevenvError, match=r"cannot pull .*MANIFEST_UNKNOWN"):
        pull(":absent")


def test_a_login_is_needed_and_is_not_taken_from_the_url(repository, tmp_path):
    repository.push("private", b"disk")
    with commands.adding({"DOCKER_CONFIG": str(tmp_path)}), pytest.raises(DevenvError, match="UNAUTHORIZED"):
        find_disk(CACHE, f"{repository.url}:private")
    with pytest.raises(UsageError, match="of the form") as refusal:
        find_disk(CACHE, repository.url.replace("//", "//user:secret@"))
    assert "secret" not in refusal.value.message


def test_a_file_that_the_registry_has_damaged_is_refused(repository, pull, tmp_path_factory):
    repository.push("damaged", b"as pushed")
    (stored,) = tmp_path_factory.getbasetemp().rglob(f"{hashlib.sha256(b'as pushed').hexdigest()}/data")
    stored.write_bytes(b"as rotted")
    with pytest.raises(DevenvError, match="checksum"):
        pull(":damaged")
