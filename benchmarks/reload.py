"""`python -m benchmarks.reload`: an edit to CAPM3, against its build and start. It needs DEVENV_TEST_CONTROLLERS."""

import json
import os
import statistics
import subprocess
import time

import httpx

from benchmarks.measuring import heading, row, scratch_lab, timed
from tests.support import metal3_controllers, widgets

RUNS = 3


def build(checkout, output):
    subprocess.run(["go", "build", "-o", output], cwd=checkout, env=os.environ | {"CGO_ENABLED": "0"}, check=True)


def answers(url):
    try:
        return httpx.get(url, trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False


def seconds_to_start(lab, binary):
    """Run by hand, so that devenv has no part in it."""
    lab.run("reload", "capm3", "--stop")
    folder = lab.working_dir / "services/controllers/capm3"
    flags = dict(flag.split("=", 1) for flag in json.loads((folder / "run.json").read_text())["args"])
    started = time.perf_counter()
    with subprocess.Popen([folder / "run", binary], stderr=subprocess.DEVNULL) as process:
        try:
            while not answers(f"http://{flags['--health-addr']}/readyz"):
                assert time.perf_counter() < started + 60, "CAPM3 did not start"
                time.sleep(0.02)
            return time.perf_counter() - started
        finally:
            process.kill()


def main():
    with scratch_lab(
        DEVENV_CONTROLLERS="all", NODES_PLATFORM="fake", NUM_NODES=0, **metal3_controllers.real_settings()
    ) as lab:
        checkout, binary = metal3_controllers.build_capm3_from_a_copy(lab), lab.folder / "capm3-by-hand"
        lab.environment |= widgets.go_environment()
        lab.up()
        builds, reloads = [], []
        for run in range(RUNS):
            metal3_controllers.edit_log_line(checkout, f"by hand {run}")
            builds.append(timed(build, checkout, binary)[0])
            metal3_controllers.edit_log_line(checkout, f"reloaded {run}")
            reloads.append(timed(lab.run, "reload", "capm3")[0])
        floor = statistics.median(builds) + seconds_to_start(lab, binary)
        heading("An edit to CAPM3")
        row("reload", statistics.median(reloads), "go build and the controller's start", floor, "1 s more")


if __name__ == "__main__":
    main()
