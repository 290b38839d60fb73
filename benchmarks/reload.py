"""`python -m benchmarks.reload [capm3] [ironic]`: an edit, against the program's own build and start.

The part `capm3` needs DEVENV_TEST_CONTROLLERS.
"""

import json
import os
import statistics
import subprocess
import sys
import time

import httpx

from benchmarks.measuring import heading, row, scratch_lab, timed
from devenv.backends.services import Services
from tests.support import ironic_checkout, metal3_controllers, widgets

RUNS = 3
# Prints how long a command takes until a URL answers.
STOPWATCH = """
import os, signal, subprocess, sys, time, httpx
url, *command = sys.argv[1:]
with httpx.Client(verify=False, trust_env=False) as client:
    started = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
    while child.poll() is None:
        try:
            client.get(url)
        except httpx.TransportError:
            time.sleep(0.05)
        else:
            print(time.perf_counter() - started)
            os.killpg(child.pid, signal.SIGKILL)
            break
"""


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


def ironics_own_start(lab):
    """Its service's command, run by hand while the lab's own Ironic is stopped."""
    description = json.loads((lab.run_folder() / "services/ironic.json").read_text())
    services = Services(lab.sandbox(), lab.working_dir / "logs")
    services.kill(["ironic"])
    variables = [f"{name}={value}" for name, value in description["env"].items()]
    command = ["env", "-i", f"--chdir={description['cwd']}", *variables, *description["argv"]]
    return float(lab.inside(sys.executable, "-c", STOPWATCH, lab.json("env")["IRONIC_URL"], *command))


def ironic():
    with scratch_lab(NODES_PLATFORM="fake", NUM_NODES=1) as lab:
        checkout = ironic_checkout.checkout(lab.folder)
        lab.set(IRONIC_SOURCE=checkout)
        lab.up()
        starts, reloads = [], []
        for run in range(RUNS):
            starts.append(ironics_own_start(lab))
            lab.run("reload", "ironic")
            ironic_checkout.describe_as(checkout, f"reloaded {run}")
            reloads.append(timed(lab.run, "reload", "ironic")[0])
        heading("An edit to Ironic")
        row("reload", statistics.median(reloads), "Ironic's own start", statistics.median(starts), "2 s more")


def capm3():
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
    for part in sys.argv[1:] or ("capm3", "ironic"):
        {"capm3": capm3, "ironic": ironic}[part]()
