"""`python -m tests.support.set_up [TARGET...]`: installs the system packages for those make targets.

It does so beforehand, because two test runs at once would compete for the package manager.
"""

import sys

from devenv.backends.packages import install, missing_packages
from tests.support.rig.debian import install_host_packages

LABS = ["vms", "boot", "image-build", "tpm", "iso"]

if __name__ == "__main__":
    targets = set(sys.argv[1:])
    if names := missing_packages(["lab", "checks", *(LABS if targets - {"lint", "setup"} else [])]):
        print("installing", *names)
        install(names)
    if targets & {"check-host", "check-matrix"}:
        install_host_packages()
