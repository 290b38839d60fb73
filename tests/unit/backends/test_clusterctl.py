"""clusterctl is never used unchecked."""

import hashlib
import json

import pytest

from devenv.backends import clusterctl
from devenv.errors import DevenvError

CONTENT = b"a program"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def fetch(tmp_path):
    (tmp_path / "asset").write_bytes(CONTENT)

    def fetch(sha256=None):
        tool = clusterctl.program(tmp_path / "cache", "v0.0.1", str(tmp_path / "asset"), sha256)
        tool.artifact.ensure()
        return tool.path.read_bytes()

    return fetch


def test_a_checksum_is_required(fetch, tmp_path):
    with pytest.raises(DevenvError, match="no checksum is published"):
        fetch()
    (tmp_path / "asset.sha256").write_text(SHA256)
    assert fetch() == CONTENT


def test_the_users_checksum_counts(fetch):
    with pytest.raises(DevenvError, match="wrong checksum"):
        fetch("0" * 64)
    assert fetch(SHA256) == CONTENT


def test_the_users_own_is_taken_if_it_is_of_the_same_series(tmp_path, monkeypatch):
    (own := tmp_path / "clusterctl").write_text("#!/bin/sh\necho v1.14.0\n")
    own.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert [clusterctl.program(tmp_path, tag, "url", None).path == own for tag in ("v1.14.3", "v1.13.0")] == [
        True,
        False,
    ]


def test_a_release_lists_the_digests_of_its_files():
    release = json.dumps({"assets": [{"name": "new", "digest": f"sha256:{SHA256}"}, {"name": "old", "digest": None}]})
    assert [clusterctl.digest_in_release(release, name) for name in ("new", "old", "absent")] == [SHA256, None, None]
