"""`python -m benchmarks.clusters`: ten clusters of one machine each, all at once, against one.

It needs DEVENV_TEST_CONTROLLERS.
"""

from concurrent.futures import ThreadPoolExecutor

from benchmarks.measuring import heading, row, scratch_lab, timed
from tests.support.workload import real_settings

COUNT = 10


def main():
    with scratch_lab(NODES_PLATFORM="fake", NUM_NODES=COUNT + 1, **real_settings()) as lab:

        def provision(name):
            lab.run("provision", "cluster", name, "--workers", "0")

        lab.up()
        heading(f"{COUNT + 1} fake nodes")
        one = timed(provision, "alone")[0]
        row("one cluster", one)
        with ThreadPoolExecutor(COUNT) as pool:
            ten = timed(lambda: list(pool.map(provision, (f"c{number}" for number in range(COUNT)))))[0]
        row(f"{COUNT} clusters at once", ten, "one", one, "3 or less")


if __name__ == "__main__":
    main()
