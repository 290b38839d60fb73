"""What the benchmarks share: a throw-away lab, a stopwatch, the critical path, and a table of ratios."""

import contextlib
import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.labs import Lab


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


def heading(title):
    print(f"\n{title} ({os.cpu_count()} cores, load {os.getloadavg()[0]:.1f})")


def row(name, seconds, baseline=None, baseline_seconds=None, target=""):
    ratio = f"{seconds / baseline_seconds:6.2f} x {baseline} ({baseline_seconds:.3f} s)" if baseline else ""
    print(f"  {name:<34}{seconds:8.3f} s  {ratio}{f'; target {target}' if target else ''}", flush=True)


def up_against_its_critical_path(lab, *arguments):
    """Only the waits for other programs count as the critical path, so all that devenv does itself is overhead."""
    seconds, report = timed(lab.up, *arguments)
    chain = {step["name"]: step["waited"] for step in report["steps"] if step["critical"]}
    waits = sum(chain.values())
    row("up, warm cache", seconds, "its critical path", waits, "1.15")
    print(f"    critical path: {' > '.join(chain)}")
    return report
