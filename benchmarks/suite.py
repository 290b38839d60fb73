"""`python -m benchmarks.suite`: BMO's suite on fake nodes, all specs at once against one at a time.

It needs DEVENV_TEST_CONTROLLERS.
"""

import json
import tempfile
from pathlib import Path

from benchmarks.measuring import faster, heading, row, timed
from tests.support.suites import checkouts, suite_lab, with_result


def main():
    with (
        tempfile.TemporaryDirectory(prefix="devenv-benchmark-") as folder,
        suite_lab(Path(folder), checkouts()[0]) as lab,
    ):

        def run(*options):
            seconds, done = timed(lab.run, "e2e", "bmo", "--json", *options)
            return seconds, json.loads(done.stdout)

        heading("BMO's suite on fake nodes")
        whole, together = run()
        _, alone = run("--nodes", "1")
        assert with_result(together, "passed") == with_result(alone, "passed")
        row("the whole command, with a new lab", whole)
        faster(f"{len(with_result(alone, 'passed'))} specs at once", together["seconds"], alone["seconds"], 3)


if __name__ == "__main__":
    main()
