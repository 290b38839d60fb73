"""Steps on different threads are the first to use docker and kubernetes."""

import subprocess
import sys

# The engine's thread stops inside the package `requests` until Kubernetes' thread asks for a part of it, if it can.
RACE = """
import contextlib, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from devenv.backends import libraries

if sys.argv[1] == "unlocked":
    libraries.IMPORTING = contextlib.nullcontext()

from devenv.backends.containers import connect
from devenv.backends.kube import Kubernetes

is_inside, has_asked = threading.Event(), threading.Event()

def pause(event, arguments):
    if event == "import" and "requests" in sys.modules and not is_inside.is_set():
        is_inside.set()
        has_asked.wait(3)
        time.sleep(0.2)
    elif event == "import" and arguments[0] == "requests.utils":
        has_asked.set()

assert "requests" not in sys.modules, "it is imported already, so nothing can race"
sys.addaudithook(pause)
with ThreadPoolExecutor() as pool:
    engine = pool.submit(connect, "docker", {"DOCKER_HOST": f"unix://{Path.cwd()}/absent"})
    assert is_inside.wait(60), "the engine never imported requests"
    cluster = pool.submit(Kubernetes(Path("kubeconfig")).request, "GET", "/")
print(*(type(future.exception()).__name__ for future in (engine, cluster)))
"""


def errors_of_a_race(folder, lock):
    (folder / "kubeconfig").write_text("{}")
    return subprocess.check_output([sys.executable, "-c", RACE, lock], cwd=folder, text=True).split()


def test_neither_gets_a_half_imported_package(tmp_path):
    assert errors_of_a_race(tmp_path, "locked") == ["HostError", "NotYetError"]


def test_without_the_lock_one_would(tmp_path):
    """Or the test above would pass whatever the code did."""
    assert "ImportError" in errors_of_a_race(tmp_path, "unlocked")
