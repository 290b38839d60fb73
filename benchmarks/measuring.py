"""What the benchmarks share: a throw-away lab, a stopwatch, the critical path, and a table of ratios."""

import argparse
import contextlib
import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.support import releases
from tests.support.labs import Lab, warm_cache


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


def faster(name, seconds, released_seconds, target):
    ratio = f"{released_seconds / seconds:6.2f} x as fast as {released_seconds:.2f} s"
    print(f"  {name:<34}{seconds:8.2f} s  {ratio}; target {target}", flush=True)


def against_the_release(description, *parts):
    """Run the parts that the command line names, or else all. Each is given the last release."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", choices=[*by_name, []])
    names = parser.parse_args().parts or by_name
    warm_cache()
    with tempfile.TemporaryDirectory(prefix="devenv-release-") as folder:
        release = releases.install(releases.RELEASES[0], Path(folder))
        for name in names:
            by_name[name](release)


def up_against_its_critical_path(lab, *arguments):
    """Only the waits for other programs count as the critical path, so all that devenv does itself is overhead."""
    seconds, report = timed(lab.up, *arguments)
    chain = {step["name"]: step["waited"] for step in report["steps"] if step["critical"]}
    waits = sum(chain.values())
    row("up, warm cache", seconds, "its critical path", waits, "1.15")
    print(f"    critical path: {' > '.join(chain)}")
    return report
