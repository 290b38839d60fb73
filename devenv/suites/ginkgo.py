"""Ginkgo's side of a suite: its arguments as they pass through make, and its report."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from devenv.documents import SpecResult
from devenv.errors import UsageError

SPEC_HAS_ENDED = "•"  # The start of such a line.
PASSED, FAILED, LEFT_OUT = "passed", "failed", "left out"
UNSELECTED = "the arguments did not select it"
# The results and the number of processes depend on these, so they are devenv's to give.
RESERVED = ("output-dir", "json-report", "junit-report", "nodes", "procs", "p", "dry-run")


def take(flag: str, arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The values of one flag, and the other arguments. Ginkgo takes flags with one dash or two."""
    values, others, words = [], [], iter(arguments)
    for word in words:
        name, has_value, value = word.lstrip("-").partition("=") if word.startswith("-") else ("", "", "")
        if name in RESERVED:
            hint = "Before the `--`, --nodes sets how many specs run at once, and --output where the results go."
            raise UsageError(f"{word} cannot be passed on to Ginkgo", hint=hint)
        if name == flag:
            values.append(value if has_value else next(words, ""))
        else:
            others.append(word)
    return values, others


def split_label_filter(arguments: Sequence[str]) -> tuple[str, list[str]]:
    """The user's filter, and the other arguments. Of several filters, Ginkgo takes the last."""
    filters, others = take("label-filter", arguments)
    return "".join(filters[-1:]), others


def as_words(arguments: Sequence[str], number: int = 1) -> str:
    """For a variable of make that a recipe uses bare. `number` is that of the pass."""
    reports = f"--json-report=report-{number}.json", f"--junit-report=junit-{number}.xml"
    return shlex.join([*reports, *arguments]).replace("$", "$$")


def as_quoted(text: object) -> str:
    """For a variable of make that a recipe uses between double quotes."""
    return re.sub(r'(["\\`$])', r"\\\1", str(text)).replace("$", "$$")


def merged(reports: Sequence[Path], left_out: Mapping[str, str]) -> list[SpecResult]:
    """Of several passes, each of which leaves out the specs of the others."""
    found: dict[str, SpecResult] = {}
    for spec in (spec for report in reports for spec in results(report, left_out)):
        earlier = found.setdefault(spec["name"], spec)
        if earlier["result"] == LEFT_OUT and (spec["result"] != LEFT_OUT or earlier["reason"] == UNSELECTED):
            found[spec["name"]] = spec
    return [found[name] for name in sorted(found)]


def merge_junit(files: Sequence[Path], target: Path) -> None:
    """Each spec stands once, as the pass that ran it has it."""
    first, *later = (ElementTree.parse(file).getroot() for file in files)
    for root in later:
        suite = first[0]
        for case in (case for case in root.iter("testcase") if case.find("skipped") is None):
            twins = [one for one in suite.findall("testcase") if one.get("name") == case.get("name")]
            for twin in (one for one in twins if one.find("skipped") is not None):
                suite.remove(twin)
            suite.append(case)
        for element in first, suite:
            element.set("time", str(float(element.get("time", 0)) + float(root.get("time", 0))))
            for total, tag in {"tests": "testcase", "failures": "failure", "errors": "error"}.items():
                element.set(total, str(len(suite.findall(f".//{tag}"))))
        skipped = str(len(suite.findall(".//skipped")))
        first.set("disabled", skipped)
        suite.set("skipped", skipped)
    ElementTree.ElementTree(first).write(target, "utf-8", xml_declaration=True)


def results(report: Path, left_out: Mapping[str, str]) -> Iterator[SpecResult]:
    """Every spec, and every other node that failed. `left_out` has devenv's reasons, by label."""
    for suite in json.loads(report.read_text()) if report.exists() else ():
        specs = suite["SpecReports"] or []
        was_cut_short = suite["SpecialSuiteFailureReasons"] or any(_is_fatal(spec) for spec in specs)
        unrun = "the suite ended before it" if was_cut_short else UNSELECTED
        for spec in specs:
            if spec["LeafNodeType"] == "It" or _is_fatal(spec):
                yield _result(spec, left_out, unrun)


def _is_fatal(spec: Mapping[str, Any]) -> bool:
    return spec["LeafNodeType"] != "It" and spec["State"] not in ("passed", "skipped")


def _result(spec: Mapping[str, Any], left_out: Mapping[str, str], unrun: str) -> SpecResult:
    name = ": ".join(
        [*filter(None, spec["ContainerHierarchyTexts"] or ()), spec["LeafNodeText"] or spec["LeafNodeType"]]
    )
    result, reason = FAILED, spec.get("Failure", {}).get("Message", "").strip()
    if spec["State"] == "passed":
        result, reason = PASSED, ""
    elif spec["State"] == "pending":
        result, reason = LEFT_OUT, "it is marked as pending"
    elif spec["State"] == "skipped":
        groups = *(spec["ContainerHierarchyLabels"] or ()), spec["LeafNodeLabels"]
        ours = (left_out[label] for labels in groups for label in labels or () if label in left_out)
        result, reason = LEFT_OUT, f"it skipped itself: {reason}" if reason else next(ours, unrun)
    return {"name": name, "result": result, "seconds": round(spec["RunTime"] / 1e9, 1), "reason": reason}
