import json
import subprocess
from xml.etree import ElementTree

import pytest

from devenv.errors import UsageError
from devenv.suites import ginkgo

AWKWARD = ["two words", "it's $HOME", '"quoted" `id` \\n', "a|b && c #d"]


def spec(text, state, *, kind="It", labels=None, message=None):
    return {
        "ContainerHierarchyTexts": ["Group"] if kind == "It" else None,
        "ContainerHierarchyLabels": [labels] if kind == "It" else None,
        "LeafNodeType": kind,
        "LeafNodeText": text,
        "LeafNodeLabels": None,
        "State": state,
        "RunTime": 1_500_000_000,
        **({"Failure": {"Message": message}} if message else {}),
    }


def results(tmp_path, *specs, reasons=None):
    (report := tmp_path / "report.json").write_text(
        json.dumps([{"SpecReports": specs, "SpecialSuiteFailureReasons": reasons}])
    )
    return {one["name"]: (one["result"], one["reason"]) for one in ginkgo.results(report, {"pods": "it needs pods"})}


def test_only_a_spec_that_ran_and_passed_counts_as_passed(tmp_path):
    assert results(
        tmp_path,
        spec("", "passed", kind="SynchronizedBeforeSuite"),
        spec("a", "passed"),
        spec("b", "skipped", labels=["required", "pods"]),
        spec("c", "skipped", message="no ISO"),
        spec("d", "skipped"),
        spec("e", "pending"),
        spec("f", "timedout", message="too slow"),
    ) == {
        "Group: a": ("passed", ""),
        "Group: b": ("left out", "it needs pods"),
        "Group: c": ("left out", "it skipped itself: no ISO"),
        "Group: d": ("left out", "the arguments did not select it"),
        "Group: e": ("left out", "it is marked as pending"),
        "Group: f": ("failed", "too slow"),
    }


def test_a_failed_set_up_is_a_failure_and_the_reason_for_the_rest(tmp_path):
    assert results(tmp_path, spec("", "failed", kind="BeforeSuite", message="no cluster"), spec("a", "skipped")) == {
        "BeforeSuite": ("failed", "no cluster"),
        "Group: a": ("left out", "the suite ended before it"),
    }


def test_a_suite_that_wrote_no_report_has_no_results(tmp_path):
    assert list(ginkgo.results(tmp_path / "absent.json", {})) == []


@pytest.mark.parametrize("given", [["--label-filter=a || b"], ["-label-filter", "a || b"]])
def test_the_users_label_filter_is_taken_out(given):
    assert ginkgo.split_label_filter(["--focus", "p", *given, "-v"]) == ("a || b", ["--focus", "p", "-v"])


@pytest.mark.parametrize("flag", ["--procs=3", "-p", "--output-dir=x", "--dry-run"])
def test_flags_that_would_falsify_the_results_are_refused(flag):
    with pytest.raises(UsageError, match=flag):
        ginkgo.split_label_filter([flag])


@pytest.mark.parametrize("text", AWKWARD)
def test_text_stays_text_through_make(tmp_path, text):
    (tmp_path / "Makefile").write_text('all: ; @printf "%s\\n" $(BARE) "$(QUOTED)"\n')
    argv = ["make", "-s", f"BARE={ginkgo.as_words([text])}", f"QUOTED={ginkgo.as_quoted(text)}"]
    printed = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == ["--json-report=report-1.json", "--junit-report=junit-1.xml", text, text]


def test_two_passes_give_each_spec_once(tmp_path):
    states = {"a": ("passed", "skipped"), "b": ("skipped", "failed"), "c": ("skipped", "skipped")}
    inner = {"passed": "", "skipped": "<skipped/>", "failed": "<failure/>"}
    for number in 0, 1:
        specs = [spec(name, both[number]) for name, both in states.items()]
        (tmp_path / f"{number}.json").write_text(
            json.dumps([{"SpecReports": specs, "SpecialSuiteFailureReasons": None}])
        )
        cases = "".join(f'<testcase name="{name}">{inner[both[number]]}</testcase>' for name, both in states.items())
        (tmp_path / f"{number}.xml").write_text(f'<testsuites time="2"><testsuite>{cases}</testsuite></testsuites>')

    merged = ginkgo.merged(sorted(tmp_path.glob("*.json")), {})
    assert [one["result"] for one in merged] == ["passed", "failed", "left out"]
    ginkgo.merge_junit(sorted(tmp_path.glob("*.xml")), junit := tmp_path / "junit")
    root = ElementTree.parse(junit).getroot()
    assert root.attrib == {"time": "4.0", "tests": "3", "failures": "1", "errors": "0", "disabled": "1"}


def test_every_focus_is_taken_out():
    arguments = ["--focus", "a b", "--focus-file=f", "-focus=c"]
    assert ginkgo.take("focus", arguments) == (["a b", "c"], ["--focus-file=f"])
