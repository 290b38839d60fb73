"""`python -m benchmarks.host_up [ENGINE]`: a kind lab of two VMs, in one of the test rig's machines."""

import sys

from benchmarks.measuring import heading, median_seconds, row, timed, up_against_its_critical_path
from tests.support.host_labs import HostLab
from tests.support.rig.machine import Machine


def main(engine="docker"):
    with Machine("benchmark").start(engine) as machine, HostLab(machine) as lab:
        lab.run("prepare")
        heading(f"kind on {engine}, two VMs")
        row("doctor", median_seconds(lab.run, "doctor"))
        report = up_against_its_critical_path(lab)
        steps = {step["name"]: step for step in report["steps"]}
        for name in "kubernetes", "bmcs", "ironic", "mirror", "hosts":
            row(f"  {name}, from second {steps[name]['start']:.0f}", steps[name]["seconds"])
        row("up, nothing to do", median_seconds(lab.run, "up", runs=3))
        row("down", timed(lab.run, "down")[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
