"""`python -m benchmarks.lab`: the default lab's commands, from a warm cache."""

import subprocess
import sys

from benchmarks.measuring import heading, median_seconds, row, scratch_lab, timed, up_against_its_critical_path
from tests.support.labs import warm_cache


def main():
    warm_cache()
    with scratch_lab(TARGET_NODE_VCPUS=None) as lab:
        heading("Two VMs")
        python = median_seconds(subprocess.run, [sys.executable, "-c", ""], runs=21)
        row("--help", median_seconds(lab.run, "--help", runs=21), "a bare Python start", python, "5")
        row("doctor", median_seconds(lab.run, "doctor"), "a bare Python start", python, "about 1 s")
        up_against_its_critical_path(lab)
        row("down", timed(lab.run, "down")[0], "a bare Python start", python, "about 3 s")


if __name__ == "__main__":
    main()
