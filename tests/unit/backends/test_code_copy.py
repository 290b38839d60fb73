import subprocess
import sys

import pytest

from devenv.backends.code_copy import CodeCopy
from devenv.backends.python_checkout import PythonCheckout
from devenv.errors import DevenvError


@pytest.fixture
def checkout(tmp_path):
    for name in "setup.py", "thing/__init__.py", "thing/inner/__init__.py", "thing/tests/broken.py":
        (path := tmp_path / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("(" if "broken" in name else "WORD = 'one'")
    return tmp_path / "checkout"


def loaded(checkout, module="thing"):
    """What a new process sees, after the copy has been brought up to date."""
    copy = CodeCopy(checkout.parent / "copy", {"thing": PythonCheckout(checkout)})
    for change in copy.ensure_current():
        change.apply()
    assert list(copy.ensure_current()) == []
    argv = [sys.executable, "-E", "-c", f"import {module}; print({module}.WORD)"]
    return subprocess.run(argv, cwd=copy.folder, capture_output=True, text=True).stdout.strip()


def test_edits_of_one_size_in_one_second_are_all_seen(checkout):
    for word in "two", "six", "ten":
        (checkout / "thing/__init__.py").write_text(f"WORD = '{word}'")
        assert loaded(checkout) == word


def test_what_is_deleted_goes_and_the_rest_is_not_copied_again(checkout):
    assert loaded(checkout, "thing.inner") == "one"
    (bytecode,) = checkout.parent.glob("copy/thing/__pycache__/*")
    written = bytecode.stat().st_mtime_ns
    (checkout / "thing/inner/__init__.py").unlink()
    assert loaded(checkout, "thing.inner") == ""
    assert not (checkout.parent / "copy/thing/inner").exists()
    assert bytecode.stat().st_mtime_ns == written


def test_a_syntax_error_leaves_the_whole_copy_as_it_was(checkout):
    loaded(checkout)
    (checkout / "thing/__init__.py").write_text("WORD = 'two'")
    (checkout / "thing/inner/__init__.py").write_text("\n(")
    with pytest.raises(DevenvError, match=r"checkout/thing/inner/__init__.py:2: "):
        loaded(checkout)
    assert (checkout.parent / "copy/thing/__init__.py").read_text() == "WORD = 'one'"
