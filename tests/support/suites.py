"""Labs for `devenv e2e bmo`, with the tester's checkouts and Go's caches."""

from pathlib import Path

from tests.support import metal3_controllers, widgets
from tests.support.labs import Lab

# Those of BMO 0.13's required specs that need neither pods nor a login, by words that 0.14 has kept.
ELEVEN = {
    "control power cycle": 1,
    "skip inspection and become available": 2,
    "provisions a BMH as externally provisioned": 1,
    "transitions from Available to ExternallyProvisioned": 1,
    "in unmanaged state": 1,
    "if the secret is missing": 1,
    "inspect a newly created BMH": 1,
    "with live ISO": 1,
    "applies detached and status annotations": 1,
    "re-inspect the annotated BMH": 1,
}


def checkouts():
    """`baremetal-operator`, and any other release of it, as in `baremetal-operator-0.13`."""
    return sorted(Path(metal3_controllers.FOLDER or "/nonexistent").glob("baremetal-operator*"))


def suite_lab(folder, checkout):
    lab = Lab(folder, "e2e-bmo", BMOPATH=checkout, **widgets.NOTHING_IN_REACH)
    lab.environment |= widgets.go_environment()
    return lab


def with_result(result, wanted):
    return [spec["name"] for spec in result["specs"] if spec["result"] == wanted]
