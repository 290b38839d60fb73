"""`python -m tests.support.set_up [TARGET...]`: installs the system packages for those make targets.

It does so beforehand, because two test runs at once would compete for the package manager. The target `bindings` is
what compiling libvirt-python takes.
"""

import sys

from devenv.backends.packages import install, missing_packages
from tests.support.rig.debian import install_host_packages

LABS = ["lab", "vms", "boot", "tpm"]

if __name__ == "__main__":
    targets = set(sys.argv[1:])
    sections = [] if targets == {"bindings"} else ["git", "checks"]
    if names := missing_packages(["bindings", *sections, *(LABS if targets - {"bindings", "lint", "setup"} else [])]):
        print("installing", *names)
        install(names)
    if targets & {"check-host", "check-matrix"}:
        install_host_packages()
