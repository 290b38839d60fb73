"""The real kernel, in a network namespace of the test's own."""

import sys

from tests.support.labs import as_root

# Enough bridges for a listing to come in several parts, between which the other links come and go.
SCRIPT = """
import subprocess
from devenv.helper import interfaces

bridges = "".join(f"link add b{index} type bridge\\n" for index in range(30))
subprocess.run(["ip", "-batch", "-"], input=bridges, text=True, check=True)
churn = "for _ in $(seq 150); do ip link add v0 type veth peer name v1; ip link delete v0; done"
with subprocess.Popen(["timeout", "10", "sh", "-c", churn]) as other_program:
    while other_program.poll() is None:
        print(sum(name.startswith("b") for name in interfaces.addresses_by_interface()))
"""


def test_links_are_listed_whole_while_others_come_and_go():
    assert set(as_root("unshare", "--net", sys.executable, "-B", "-c", SCRIPT).split()) == {"30"}
