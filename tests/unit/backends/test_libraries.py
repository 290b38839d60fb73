"""Steps on different threads are the first to use docker and kubernetes."""

import subprocess
import sys

# The engine's thread stops inside the package `requests` until Kubernetes' thread asks for a part of it, if it can.
RACE = """
import sys, threading, time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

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

sys.addaudithook(pause)
with ThreadPoolExecutor() as pool:
    engine = pool.submit(connect, "docker", {"DOCKER_HOST": f"unix://{Path.cwd()}/absent"})
    is_inside.wait(60)
    cluster = pool.submit(Kubernetes(Path("kubeconfig")).request, "GET", "/")
print(*(type(future.exception()).__name__ for future in (engine, cluster)))
"""


def test_neither_gets_a_half_imported_package(tmp_path):
    (tmp_path / "kubeconfig").write_text("{}")
    done = subprocess.run([sys.executable, "-c", RACE], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["HostError", "NotYetError"]
