import json

import pytest

from devenv.engine.ledger import DamagedLedgerError, Fact, Kind, Ledger, Resource, locked
from devenv.errors import DevenvError

PORTS = Fact("ports", {})
FORMAT_1 = {
    "format": 1,
    "facts": {"ports": {"ironic": 22001}},
    "resources": [
        {"kind": "path", "name": "/lab/pool", "details": {}},
        {"kind": "link", "name": "a", "details": {"b": 1}},
    ],
}


def test_it_writes_format_1_for_the_owners_eyes_only(tmp_path):
    ledger = Ledger(tmp_path)
    ledger.set(PORTS, {"ironic": 22001})
    ledger.set(Fact("gone", ""), "soon")
    for name in "/lab/pool", "/lab/pool", "/lab/other":
        ledger.claim(Kind("path"), name)
    ledger.claim(Kind("link"), "a", {"b": 1})
    ledger.release(Resource("path", "/lab/other"))
    ledger.forget(Fact("gone", ""))
    assert json.loads(ledger.path.read_text()) == FORMAT_1
    assert ledger.path.stat().st_mode & 0o777 == 0o600


def test_it_reads_format_1(tmp_path):
    (tmp_path / "ledger.json").write_text(json.dumps(FORMAT_1))
    ledger = Ledger.read(tmp_path)
    assert ledger.get(PORTS) == {"ironic": 22001}
    assert [(item.name, item.details) for item in ledger.resources] == [("/lab/pool", {}), ("a", {"b": 1})]


def test_a_fact_has_its_default_until_it_is_set_and_an_assumed_one_causes_no_write(tmp_path):
    ledger, older = Ledger(tmp_path), Fact("older", False)
    ledger.assume(older, True)
    assert (ledger.get(PORTS), ledger.has(PORTS), ledger.path.exists()) == ({}, False, False)
    ledger.set(PORTS.of("node-0"), {"bmc": 1})
    assert json.loads(ledger.path.read_text())["facts"] == {"older": True, "ports node-0": {"bmc": 1}}


def test_a_newer_format_is_refused_and_not_taken_for_damage(tmp_path):
    (tmp_path / "ledger.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(DevenvError, match="has format 2") as refusal:
        Ledger.read(tmp_path)
    assert not isinstance(refusal.value, DamagedLedgerError)


@pytest.mark.parametrize("text", ["", "{", "[]", '{"format": 1}', '{"format": 1, "facts": {}, "resources": [3]}'])
def test_damage_is_named(tmp_path, text):
    (tmp_path / "ledger.json").write_text(text)
    with pytest.raises(DamagedLedgerError, match="is damaged"):
        Ledger.read(tmp_path)


def test_one_command_at_a_time_and_no_trace_of_a_lab_that_never_was(tmp_path):
    with locked(tmp_path / "lab"), pytest.raises(DevenvError, match=r"process \d+\) is changing lab lab"):  # noqa: SIM117
        with locked(tmp_path / "lab"):
            pass
    assert not (tmp_path / "lab").exists()
