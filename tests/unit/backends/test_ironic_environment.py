import functools
import subprocess

import pytest

from devenv.backends.code_copy import CodeCopy
from devenv.backends.files import File
from devenv.backends.ironic_environment import ironic_environment, pinned_version
from devenv.backends.python_checkout import PythonCheckout
from devenv.config import restore
from devenv.engine.ledger import Ledger
from devenv.errors import UsageError
from devenv.labs import factory
from devenv.resources import PINS


@pytest.fixture
def environment(tmp_path):
    defaults = {"version": None, "source": None, "sushy_source": None, "emulators": False}
    return functools.partial(ironic_environment, tmp_path / "cache", **defaults)


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "checkout"
    folder.mkdir()
    (folder / "setup.py").touch()
    return folder


def git(folder, *arguments):
    subprocess.run(["git", "-c", "user.name=test", "-c", "user.email=test@test", *arguments], cwd=folder, check=True)


@pytest.mark.parametrize("lock", ["ironic.txt", "ironic-with-emulators.txt"])
def test_the_locks_hold_the_pinned_version_and_no_address(lock):
    text = (PINS / lock).read_text()
    assert f"\nironic=={pinned_version()} \\\n    --hash=sha256:" in text
    assert "://" not in text


def test_every_spelling_of_the_pinned_version_is_one_environment(environment):
    parts = pinned_version().split(".")
    assert {environment(version=".".join(parts[:length])).path for length in (1, 2, 3)} == {environment().path}


def test_other_inputs_are_other_environments(environment, checkout):
    choices = [{}, {"emulators": True}, {"version": "3"}, {"source": checkout}, {"sushy_source": checkout}]
    assert len({environment(**choice).path for choice in choices}) == len(choices)


@pytest.mark.parametrize("version", ["latest", "37.x", "37.0.0.1", "37\n--no-index"])
def test_refuses_what_is_no_version(environment, version):
    with pytest.raises(UsageError, match="not a version of Ironic"):
        environment(version=version)


def test_refuses_a_folder_that_is_no_project(environment, tmp_path):
    with pytest.raises(UsageError, match="not a Python project"):
        environment(source=tmp_path)


@pytest.mark.parametrize("with_git", [True, False])
def test_only_an_edit_of_what_is_installed_needs_a_new_environment(environment, checkout, with_git):
    if with_git:
        git(checkout, "init", "-q")
        (checkout / ".gitignore").write_text(".tox\n")
    seen = [environment(source=checkout).path]
    (checkout / ".tox").mkdir()
    (checkout / ".tox/log").touch()
    (checkout / "ironic/db/sqlalchemy/alembic").mkdir(parents=True)
    (checkout / "ironic/db/sqlalchemy/api.py").write_text("edited")
    assert environment(source=checkout).path == seen[0]
    for name in ("setup.py", "ironic/db/sqlalchemy/alembic/new.py"):
        (checkout / name).write_text("edited")
        seen.append(environment(source=checkout).path)
    assert len(set(seen)) == 3


def test_a_checkout_has_the_version_of_its_last_tag(checkout):
    git(checkout, "init", "-q")
    git(checkout, "commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "release")
    git(checkout, "tag", "--no-sign", "38.1.0")
    assert PythonCheckout(checkout).version() == "38.1.0"


def test_a_lab_says_when_ironics_checkout_was_edited(checkout, tmp_path):
    def ironic():
        settings = restore({"IRONIC_SOURCE": str(checkout)}, {"HOME": str(tmp_path)})
        return factory.assemble(settings, Ledger(tmp_path / "state")).provider.ironic

    origin = ironic().layout.services / "ironic/database.origin"
    File(origin, ironic().environment.path.name).write()
    for change in CodeCopy(origin.with_name("code"), {"ironic": PythonCheckout(checkout)}).ensure_current():
        change.apply()
    assert list(ironic().warnings()) == []
    (checkout / "ironic").mkdir()
    (checkout / "ironic/new.py").write_text("edited")
    assert "checkout has changed" in next(ironic().warnings())
