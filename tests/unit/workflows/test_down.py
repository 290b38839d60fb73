import json

import pytest

from devenv import Lab
from devenv.core import facts, kinds
from devenv.engine.ledger import Kind, Ledger
from devenv.labs.host.removal import REMOVERS
from devenv.workflows.down import FILES


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / ".local/state/devenv/test")


@pytest.fixture
def lab(tmp_path):
    return Lab("test", environ={"HOME": str(tmp_path)})


def test_a_resource_of_an_unknown_kind_is_named_and_stays_while_the_rest_goes(lab, ledger, tmp_path, caplog):
    for name in "older", "newer":
        (tmp_path / name).touch()
        ledger.claim(kinds.PATH, tmp_path / name)
        ledger.claim(Kind("hologram"), "one")
    lab.down()
    assert [path.name for path in tmp_path.iterdir()] == [".local"]
    assert "hologram one stays" in caplog.text
    assert [resource.kind for resource in Ledger.read(ledger.folder).resources] == ["hologram"]

    lab.down(purge=True)
    assert not ledger.folder.exists()


def test_only_what_is_declared_to_survive_does(lab, ledger, tmp_path):
    for fact in facts.SETTINGS, facts.VERSIONS, facts.REMEMBERED, facts.DISKS, facts.CONTROLLER.of("bmo"):
        ledger.set(fact, {"a": "b"})
    ledger.set(facts.HAD_CONTROLLERS, True)
    for kind in kinds.PATH, kinds.RETAINED_PATH:
        (tmp_path / kind.name).touch()
        ledger.claim(kind, tmp_path / kind.name)
    lab.down()
    assert set(json.loads(ledger.path.read_text())["facts"]) == {"settings", "versions", "had controllers"}
    assert {path.name for path in tmp_path.iterdir()} == {".local", "keepsake"}


def test_every_declared_kind_can_be_removed():
    assert {*FILES, kinds.SANDBOX.name, *(kind.name for kind in REMOVERS)} == set(kinds.BY_NAME)
