"""`python -m benchmarks.fake [--stock] [--mariadb] [NODES ...]`: fake nodes to `available`, in time and memory.

The first count is the one that the others are compared with. `--stock` repeats it on an Ironic as it ships, and
`--mariadb` on that database.
"""

import argparse
import json
import resource
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks import fake_mariadb, fake_stock
from benchmarks.measuring import heading, row, scratch_lab, timed, up_against_its_critical_path
from tests.support.labs import states

ATTEMPTS = 5


@dataclass(frozen=True)
class Run:
    nodes: int
    available: int
    seconds: float
    cpu: dict[str, float]  # Seconds, by service.


def family(pid):
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def cpu_seconds(pids):
    """So far, by service. devenv is this process and the commands that it has run."""
    ours = sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return {name: sum(sum(one.cpu_times()[:4]) for one in family(pid)) for name, pid in pids.items()} | {"devenv": ours}


def peak_megabytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def measure(lab, nodes, work, **more_pids):
    """The lab's services run already, so their start does not count. `work` returns how many became available."""
    pids = lab.pids() | more_pids
    before = cpu_seconds(pids)
    seconds, available = timed(work)
    run = Run(nodes, available, seconds, {name: now - before[name] for name, now in cpu_seconds(pids).items()})
    busy = ", ".join(f"{name} {used:.1f}" for name, used in sorted(run.cpu.items()) if used >= 0.1)
    print(f"  {available} of {nodes} available in {seconds:.0f} s; CPU seconds: {busy}", flush=True)
    return run


def enrol(lab, nodes):
    """A node that fails stops `up`. That is said, and a few more attempts let the measurement go on."""
    for _ in range(ATTEMPTS):
        done = lab.run("up", "--json", "--nodes", str(nodes), status=None, timeout=600 + 10 * nodes)
        if done.returncode == 0:
            return list(states(json.loads(done.stdout)).values()).count("available")
        print(f"  up failed: {done.stderr[-800:]}", flush=True)
    raise SystemExit(f"up failed {ATTEMPTS} times")


def tuned(nodes):
    with scratch_lab(NODES_PLATFORM="fake") as lab:
        lab.up("--nodes", "0")
        heading(f"{nodes} fake nodes")
        run = measure(lab, nodes, lambda: enrol(lab, nodes))
        # devenv reaches Ironic through the portal.
        ours = run.cpu["devenv"] + run.cpu["portal"] + run.cpu["simulator"]
        row("CPU of devenv and the simulator", ours, "Ironic's", run.cpu["ironic"], "0.15")
        print(f"  the simulator's memory peaked at {peak_megabytes(lab.pids()['simulator']):.0f} MB; target 200")
        return run


def stock(nodes):
    with scratch_lab(NODES_PLATFORM="fake", NUM_NODES=nodes, **fake_stock.SETTINGS) as lab:
        assembly, agents = fake_stock.start(lab)
        heading(f"{nodes} fake nodes on stock Ironic, with {agents}")
        return measure(lab, nodes, lambda: fake_stock.enrol(assembly))


def on_mariadb(nodes):
    with scratch_lab(NODES_PLATFORM="fake") as lab, fake_mariadb.database_of(lab) as server:
        lab.up("--nodes", "0")
        heading(f"{nodes} fake nodes on MariaDB")
        return measure(lab, nodes, lambda: enrol(lab, nodes), mariadb=server)


def compare(run, base, name, target):
    row("time per node", run.seconds / run.nodes, name, base.seconds / base.nodes, target)
    row("Ironic's CPU per node", run.cpu["ironic"] / run.nodes, name, base.cpu["ironic"] / base.nodes)


def from_nothing():
    with scratch_lab(NODES_PLATFORM="fake") as lab:
        lab.run("prepare")
        heading("Two fake nodes, from nothing")
        up_against_its_critical_path(lab)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", metavar="NODES", type=int, nargs="*", default=[30])
    parser.add_argument("--stock", action="store_true")
    parser.add_argument("--mariadb", action="store_true")
    arguments = parser.parse_args()
    from_nothing()
    first = tuned(arguments.counts[0])
    if arguments.stock:
        compare(stock(first.nodes), first, "devenv's", "5 or more")
    if arguments.mariadb:
        compare(on_mariadb(first.nodes), first, "SQLite's", "")
    for nodes in arguments.counts[1:]:
        compare(tuned(nodes), first, f"that of {first.nodes}", "1.3")


if __name__ == "__main__":
    main()
