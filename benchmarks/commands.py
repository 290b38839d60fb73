"""`python -m benchmarks.commands [fake] [controllers] [vms]`: the short commands, against the last release.

`controllers` needs DEVENV_TEST_CONTROLLERS.
"""

import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.measuring import against_the_release, faster, heading, scratch_lab, timed
from tests.support.workload import real_settings

RUNS = 15


def compare(release, title, target, **settings):
    """Both labs run side by side and take turns, since a machine's speed drifts by more than they differ."""
    with scratch_lab(**settings) as new, scratch_lab(**settings) as other, release.at(other) as old:
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda lab: lab.up(), (new, old)))
        heading(title)
        run_old = partial(old.run, status=None)  # Now and then, the release's relay loses a request.
        for command in "up", "status", "--help":
            turns = [(timed(new.run, command)[0], timed(run_old, command)[0]) for _ in range(RUNS)]
            faster(command, *map(statistics.median, zip(*turns, strict=True)), 1 if command == "--help" else target)


def fake(release):
    compare(release, "Three fake nodes", 1, NODES_PLATFORM="fake", NUM_NODES=3)


def controllers(release):
    compare(release, "Three fake nodes and six controllers", 2, NODES_PLATFORM="fake", NUM_NODES=3, **real_settings())


def vms(release):
    compare(release, "Two VMs", 1)


if __name__ == "__main__":
    against_the_release(__doc__, fake, controllers, vms)
