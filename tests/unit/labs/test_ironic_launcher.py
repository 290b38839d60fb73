"""The launcher, in front of an `ironic` command that has none of the code that it tunes."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

LAUNCHER = Path(__file__).parents[3] / "templates" / "ironic_launcher.py"
COMMAND = """
import hashlib, json, multiprocessing, sys

def serve():
    first, again, other = (hashlib.pbkdf2_hmac("sha512", word, b"salt", 10) for word in (b"one", b"one", b"two"))
    print(json.dumps({"arguments": sys.argv[1:], "remembered": first is again, "hashes": [again.hex(), other.hex()]}))

def main():
    worker = multiprocessing.get_context(sys.argv[1]).Process(target=serve)
    worker.start()
    worker.join()
    return 7
"""


@pytest.mark.parametrize(("start", "tuning"), [("fork", "true"), ("spawn", "true"), ("fork", "false")])
def test_workers_get_the_arguments_and_the_right_hashes(tmp_path, start, tuning):
    (tmp_path / "other_ironic.py").write_text(COMMAND)
    metadata = tmp_path / "other_ironic-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: other_ironic\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[console_scripts]\nironic = other_ironic:main\n")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path), "DEVENV_IRONIC_TUNING": tuning}

    ran = subprocess.run([sys.executable, LAUNCHER, start, "a b"], env=environment, capture_output=True, text=True)

    assert ran.returncode == 7
    assert json.loads(ran.stdout) == {
        "arguments": [start, "a b"],
        "remembered": tuning == "true",
        "hashes": [hashlib.pbkdf2_hmac("sha512", word, b"salt", 10).hex() for word in (b"one", b"two")],
    }
