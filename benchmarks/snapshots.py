"""`python -m benchmarks.snapshots [cluster] [vms] [many]`: snapshots and the first `up`, against the last release.

`cluster` needs DEVENV_TEST_CONTROLLERS. `many` builds 1,000 fake nodes, which takes a quarter of an hour.
"""

import re
import statistics

from benchmarks.measuring import against_the_release, faster, heading, median_seconds, row, scratch_lab, timed
from tests.support.labs import Lab
from tests.support.workload import real_settings


def pause_of_a_save(lab):
    def pause():
        return float(re.search(r"paused for ([\d.]+) s", lab.run("snapshot", "save", "--replace", "saved").stderr)[1])

    return statistics.median(pause() for _ in range(3))


def profiled_up(lab, *arguments):
    seconds, report = timed(lab.up, *arguments)
    steps = (step for step in report["steps"] if step["critical"] or step["name"] == "baseline")
    print("   ", ", ".join(f"{step['name']} {step['seconds']:.1f}" for step in steps if step["seconds"] > 0.3))
    return seconds


def first_up(lab):
    lab.run("prepare")
    return profiled_up(lab)


def a_day(lab, with_the_cluster=lambda lab: {}):
    times = {"up": first_up(lab)}
    times["provision cluster"] = timed(lab.run, "provision", "cluster")[0]
    times |= with_the_cluster(lab)
    return times | {"deprovision cluster": timed(lab.run, "deprovision", "cluster")[0]}


def cluster(release):
    def restore(lab):
        lab.run("snapshot", "restore", "saved")
        lab.kubectl("wait", "--for=condition=Available", "--timeout=120s", "cluster/test1")

    def save_and_restore(lab):
        return {"pause": pause_of_a_save(lab), "restore": median_seconds(restore, lab, runs=3)}

    settings = {"NODES_PLATFORM": "fake", "NUM_NODES": 3, **real_settings()}
    heading("Three fake nodes and six controllers")
    with scratch_lab(**settings) as lab, release.at(lab) as released:
        old = a_day(released)
    with scratch_lab(**settings) as lab:
        new = a_day(lab, save_and_restore)
    for name, seconds in old.items():
        faster(name, new[name], seconds, 1.7 if name == "up" else 2)
    faster("restore, with a Running cluster", new["restore"], old["up"] + old["provision cluster"], 10)
    row("the pause of a save", new["pause"], target="2 s")


def vms(release):
    heading("Two VMs")
    with scratch_lab(TARGET_NODE_VCPUS=None) as lab, release.at(lab) as released:
        old = first_up(released)
    with scratch_lab(TARGET_NODE_VCPUS=None) as lab:
        faster("up", first_up(lab), old, 1.5)
        pause = pause_of_a_save(lab)
        faster(
            "restore, with the agents running", median_seconds(lab.run, "snapshot", "restore", "saved", runs=3), old, 12
        )
        saves = "; ".join(f"virsh save node_{index} {lab.folder}/{index}.memory" for index in range(2))
        by_hand = timed(lab.inside, "sh", "-ec", saves)[0] - timed(lab.inside, "true")[0]
        row("the pause of a save", pause, "virsh save of both", by_hand, "1")


def many(_release, nodes=1000):
    """The baseline is the `up` that builds the lab, since a second one under the release would double the time."""
    heading(f"{nodes} fake nodes")
    with scratch_lab(NODES_PLATFORM="fake", NUM_NODES=nodes) as lab:
        built = first_up(lab)
        row("the pause of a save", pause_of_a_save(lab), target="2 s")
        lab.run("snapshot", "export", "saved", file := lab.folder / "saved.snapshot")
        lab.run("down")
        with Lab(lab.folder, "copy") as copy:
            faster("up --from", profiled_up(copy, "--from", file), built, 30)


if __name__ == "__main__":
    against_the_release(__doc__, cluster, vms, many)
