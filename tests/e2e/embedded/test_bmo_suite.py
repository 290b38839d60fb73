"""`devenv e2e bmo` with BMO's real suite, where DEVENV_TEST_CONTROLLERS has its checkouts."""

import json
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.labs import bundled
from tests.support.suites import ELEVEN, checkouts, suite_lab, with_result

pytestmark = pytest.mark.matrix


def edits_in(checkout):
    return subprocess.run(["git", "status", "--porcelain"], cwd=checkout, capture_output=True, text=True).stdout


@pytest.mark.parametrize("checkout", checkouts(), ids=lambda path: path.name)
def test_the_suite_passes_on_fake_nodes(tmp_path, checkout):
    before = edits_in(checkout)
    with suite_lab(tmp_path, checkout) as lab:
        result = json.loads(lab.run("e2e", "bmo", "--json").stdout)
        passed, folder = with_result(result, "passed"), Path(result["folder"])
        print(json.dumps(result, indent=1))
        for words, count in ELEVEN.items():
            assert sum(words in name for name in passed) >= count, words
        assert any("Metrics" in name for name in with_result(result, "left out"))
        cases = ElementTree.parse(folder / "junit.xml").iter("testcase")
        assert sum(case.get("status") == "passed" and "[It]" in case.get("name") for case in cases) == len(passed)
        assert "status.json" in bundled(folder / "lab.tar.gz")
    assert edits_in(checkout) == before
    assert not folder.exists()


@pytest.mark.parametrize("checkout", checkouts()[:1], ids=lambda path: path.name)
def test_a_bug_in_the_checkout_fails_the_next_run(tmp_path, checkout):
    subprocess.run(["cp", "--archive", checkout, copy := tmp_path / "bmo"], check=True)
    arguments = "e2e", "bmo", "--nodes", "1", "--", "--focus", "re-inspect the annotated"
    with suite_lab(tmp_path, copy) as lab:
        assert "1 passed, 0 failed" in lab.run(*arguments).stdout
        assert "No spec has run" in lab.run(*arguments, "--label-filter=upgrade", status=1).stdout

        source = copy / "pkg/provisioner/ironic/hardwaredetails/hardwaredetails.go"
        text, count = re.subn(r"(details.Hostname = ).*", r'\1"wrongHostName"', source.read_text())
        assert count
        source.write_text(text)
        summary = lab.run(*arguments, status=1).stdout
        assert re.search(r"Failed: Re-Inspection.*wrongHostName.*0 passed, 1 failed", summary, re.DOTALL)


@pytest.mark.parametrize("checkout", checkouts()[:1], ids=lambda path: path.name)
def test_the_specs_that_log_in_pass_on_vms(tmp_path, checkout):
    focus = "automated cleaning when|with live ISO|applies detached and status|inspect a newly created"
    with suite_lab(tmp_path, checkout) as lab:
        done = lab.run("e2e", "bmo", "--json", "--platform", "libvirt", "--", "--focus", focus, timeout=5400)
        result = json.loads(done.stdout)
        print(json.dumps(result, indent=1))
        assert len(with_result(result, "passed")) == 4
        assert "booted from a disk" in done.stderr
        assert "booted from a live ISO" in done.stderr
        assert "Skipping SSH check" not in done.stderr
        (console,) = Path(result["folder"]).glob("artifacts/automated-cleaning/*-serial0.log")
        assert "DEVENV-USER-DATA-ENDED with status 0" in console.read_text(errors="replace")
