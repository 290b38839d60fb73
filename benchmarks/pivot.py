"""`python -m benchmarks.pivot`: `make test`, and a pivot there and back, on fake nodes.

It needs DEVENV_TEST_CONTROLLERS.
"""

import subprocess
from functools import partial

from benchmarks.measuring import heading, row, scratch_lab, timed
from tests.support.labs import CHECKOUT, warm_cache
from tests.support.workload import real_settings, with_clusterctl


def main():
    warm_cache()
    with scratch_lab(NODES_PLATFORM="fake", NUM_NODES=3, **real_settings()) as lab:
        heading("Three fake nodes and six controllers")
        building = timed(with_clusterctl(lab).up)[0] + timed(lab.run, "provision", "cluster")[0]
        row("up and provision cluster", building)
        there, back = (timed(lab.run, verb)[0] for verb in ("pivot", "repivot"))
        row("pivot", there)
        row("repivot", back)
        row("there and back", there + back, "building the lab", building, "60 s")
        lab.run("reset")
        make = partial(subprocess.run, env=lab.environment, check=True, capture_output=True)
        row("make test", timed(make, ["make", "-C", CHECKOUT, "test"])[0], "building the lab", building)


if __name__ == "__main__":
    main()
