"""The store of snapshots, and the exported file."""

import io
import json
import tarfile

import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from devenv.backends import qcow2
from devenv.backends.snapshots import archive
from devenv.backends.snapshots.store import Store
from devenv.errors import UsageError
from devenv.model import snapshot as manifests
from devenv.model.layout import Layout
from devenv.model.snapshot import CHUNK_BYTES, DamagedSnapshotError, Snapshot

LAYER = "0" * 32 + ".qcow2"


def layer_on(backing="", features=0):
    name = backing.encode()
    return qcow2.HEADER.pack(qcow2.MAGIC, 3, qcow2.HEADER.size if name else 0, len(name), 2**20, features) + name


def saved(folder, name="one", text="text", layer=None):
    (files := folder / f"files-{name}/a").mkdir(parents=True)
    (files / "note").write_text(text)
    (files / "link").symlink_to("note")
    with (files / "sparse").open("wb") as sparse:
        sparse.seek(3 * CHUNK_BYTES + 5)
        sparse.write(b"island")
        sparse.truncate(2**33)
    store = Store(Layout(folder))
    snapshot = Snapshot(seed="lab", label="lab-1", working_folder=store.chunks.pack(files.parent))
    store.layers.folder.mkdir(exist_ok=True)
    (store.layers.folder / LAYER).write_bytes(layer or layer_on())
    snapshot.layers[LAYER] = store.layers.digest(LAYER)
    store.save(name, snapshot)
    return store


@pytest.fixture
def exported(tmp_path):
    archive.write(saved(tmp_path / "lab"), "one", file := tmp_path / "file")
    return file


def read(file):
    store = Store(Layout(file.parent / "other"))
    return store, archive.read(file, store.layers, store)


def repacked(file, edit):
    """`edit` changes the list of the archive's entries, each a TarInfo and its content."""
    with tarfile.open(fileobj=io.BytesIO(zstandard.open(file).read())) as tar:
        entries = [(member, tar.extractfile(member).read()) for member in tar]
    edit(entries)
    with zstandard.open(file, "wb") as packed, tarfile.open(fileobj=packed, mode="w|") as tar:
        for member, content in entries:
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def with_manifest(file, edit):
    def change(entries):
        document = json.loads(entries[0][1])
        edit(document)
        document["sha256"] = manifests._digest(document["snapshot"])
        entries[0] = entries[0][0], json.dumps(document).encode()

    repacked(file, change)


def test_files_come_back_through_an_export_with_their_holes_and_links(exported):
    store, snapshot = read(exported)
    store.verify("one", snapshot)
    store.chunks.unpack(snapshot.working_folder, folder := exported.parent / "unpacked")
    assert ((folder / "a/link").read_text(), str((folder / "a/link").readlink())) == ("text", "note")
    with (folder / "a/sparse").open("rb") as sparse:
        assert (sparse.seek(0, 2), sparse.seek(3 * CHUNK_BYTES + 4), sparse.read(8)) == (
            2**33,
            3 * CHUNK_BYTES + 4,
            b"\0island\0",
        )
    assert (folder / "a/sparse").stat().st_blocks * 512 < 2 * CHUNK_BYTES


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.floats(0, 0.999), bit=st.integers(0, 7), cuts=st.booleans())
def test_a_cut_or_altered_file_is_refused_or_still_gives_the_same_snapshot(exported, place, bit, cuts):
    content, (_, whole) = bytearray(exported.read_bytes()), read(exported)
    content[at := int(place * len(content))] ^= 1 << bit
    (damaged := exported.with_name("damaged")).write_bytes(content[:at] if cuts else content)
    try:
        store, snapshot = read(damaged)
    except DamagedSnapshotError:
        return
    assert snapshot == whole
    store.verify("one", snapshot)


@pytest.mark.parametrize("name", ["../../escaped", "/tmp/escaped", "a/../../escaped", "a/link/escaped", ""])
def test_a_manifest_cannot_place_a_file_outside_the_lab(exported, name):
    def add(document):
        files = document["snapshot"]["working_folder"]["files"]
        files[name] = files["a/note"]

    with_manifest(exported, add)
    with pytest.raises(DamagedSnapshotError, match=r"leads outside the lab|lies behind a link"):
        read(exported)


@pytest.mark.parametrize("target", ["/etc", "../outside"])
def test_a_link_cannot_lead_outside_the_lab(exported, target):
    with_manifest(exported, lambda document: document["snapshot"]["working_folder"]["links"].update(out=target))
    with pytest.raises(DamagedSnapshotError, match="leads outside the lab"):
        read(exported)


@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.SYMTYPE])
def test_an_entry_that_the_manifest_does_not_list_is_never_written(exported, kind):
    member = tarfile.TarInfo("../../../escaped")
    member.type, member.linkname = kind, "/"
    repacked(exported, lambda entries: entries.append((member, b"")))
    with pytest.raises(DamagedSnapshotError, match="escaped"):
        read(exported)
    assert list(exported.parent.rglob("escaped")) == []


@pytest.mark.parametrize(
    "layer", [layer_on("/dev/sda"), layer_on("../pool/node_0.qcow2"), layer_on(features=4), b"raw"]
)
def test_a_disk_layer_cannot_rest_on_another_file(tmp_path, layer):
    store = saved(tmp_path, layer=layer)
    with pytest.raises(DamagedSnapshotError):
        store.verify("one", store.load("one"))


def test_a_newer_format_is_refused(exported):
    with_manifest(exported, lambda document: document.update(format=2))
    with pytest.raises(UsageError, match="has format 2, and this devenv reads up to 1"):
        read(exported)


def test_deleting_a_snapshot_frees_only_what_no_other_needs(tmp_path):
    saved(tmp_path, "one")
    store = saved(tmp_path, "two", text="other")
    assert len(list(store.chunks.folder.iterdir())) == 3
    store.delete("one")
    assert len(list(store.chunks.folder.iterdir())) == 2
    store.verify("two", store.load("two"))
    store.delete("two")
    assert {path.name for path in tmp_path.iterdir()} == {"files-one", "files-two"}


def test_nothing_is_freed_while_a_manifest_cannot_be_read(tmp_path):
    saved(tmp_path, "one")
    store = saved(tmp_path, "two", text="other")
    manifest = tmp_path / "snapshots/two.snapshot.json"
    manifest.write_text((text := manifest.read_text()).replace("lab-1", "lab-2"))
    with pytest.raises(DamagedSnapshotError, match="manifest does not match"):
        store.load("two")
    store.delete("one")
    manifest.write_text(text)
    store.verify("two", store.load("two"))


def test_a_new_snapshot_does_not_inherit_a_damaged_chunk(tmp_path):
    for chunk in saved(tmp_path, "one").chunks.folder.iterdir():
        chunk.write_text("rot")
    store = saved(tmp_path, "two")
    store.verify("two", store.load("two"))
