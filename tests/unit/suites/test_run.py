import os
import sys

from devenv import Lab
from devenv.suites.run import Run

# The first waits for a file that only the second makes.
FIRST = """
print("• [1 s]", flush=True)
for _ in range(int(argv[2])):
    exists(argv[1]) or sleep(0.05)
print(exists(argv[1]))
"""
SECOND = "print('second' * 100_000); open(argv[1], 'w'); exit(4)"


def run_both(folder, turns, **options):
    imports = "from sys import argv; from os.path import exists; from time import sleep\n"
    passes = [
        ([sys.executable, "-c", imports + code, folder / "flag", str(turns)], os.environ) for code in (FIRST, SECOND)
    ]
    result = Run(Lab(environ={"HOME": str(folder)})._target, "bmo", folder / "results", {}).through(passes, **options)
    assert (result["status"], result["ok"]) == (4, False)
    return [line[:10] for line in (folder / "results/suite.log").read_text().splitlines()]


def test_passes_that_overlap_keep_their_output_apart(tmp_path):
    assert run_both(tmp_path, 1200, overlap=True) == ["• [1 s]", "True", "secondseco"]


def test_passes_otherwise_take_turns(tmp_path):
    assert run_both(tmp_path, 5) == ["• [1 s]", "False", "secondseco"]
