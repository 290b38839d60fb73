"""What the benchmarks share: a throw-away lab, a stopwatch, the critical path, and a table of ratios."""

import contextlib
import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.labs import Lab


@contextlib.contextmanager
def scratch_lab(**settings):
    with tempfile.TemporaryDirectory(prefix="devenv-benchmark-") as folder, Lab(Path(folder), **settings) as lab:
        yield lab


def timed(action, *arguments):
    """The seconds that it took, and its result."""
    started = time.perf_counter()
    result = action(*arguments)
    return time.perf_counter() - started, result


def median_seconds(action, *arguments, runs=5):
    return statistics.median(timed(action, *arguments)[0] for _ in range(runs))


def critical_path(report):
    """The longest chain of waits on other programs in an `up --json` report: its seconds, and its steps.

    Only the time that steps spent waiting counts, so everything that devenv itself does is overhead.
    """
    longest = {}
    for step in report["steps"]:  # In the order in which they started, so after those that they need.
        seconds, chain = max((longest[need] for need in step["needs"]), default=(0, []))
        longest[step["name"]] = seconds + step["waited"], [*chain, step["name"]]
    return max(longest.values())


def heading(title):
    print(f"\n{title} ({os.cpu_count()} cores, load {os.getloadavg()[0]:.1f})")


def row(name, seconds, baseline=None, baseline_seconds=None, target=""):
    ratio = f"{seconds / baseline_seconds:6.2f} x {baseline} ({baseline_seconds:.3f} s)" if baseline else ""
    print(f"  {name:<34}{seconds:8.3f} s  {ratio}{f'; target {target}' if target else ''}", flush=True)


def up_against_its_critical_path(lab, *arguments):
    seconds, report = timed(lab.up, *arguments)
    waits, chain = critical_path(report)
    row("up, warm cache", seconds, "its critical path", waits, "1.15")
    print(f"    critical path: {' > '.join(chain)}")
    return report
