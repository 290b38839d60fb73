"""`python -m benchmarks.cluster_loop [--vms]`: a control plane and a worker to `Running`, and back.

It needs DEVENV_TEST_CONTROLLERS. With --vms, the same loop on two emulated VMs is the baseline.
"""

import argparse

from benchmarks.measuring import heading, row, scratch_lab, timed
from tests.support.workload import real_settings


def loop(title, **settings):
    with scratch_lab(**real_settings(), **settings) as lab:
        lab.up()
        heading(title)
        there = timed(lab.run, "provision", "cluster", "--fake-api")[0]
        row("provision cluster", there)
        back = timed(lab.run, "deprovision", "cluster")[0]
        row("deprovision cluster", back)
        return there + back


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vms", action="store_true")
    with_vms = parser.parse_args().vms
    fake = loop("Two fake nodes", NODES_PLATFORM="fake")
    row("the loop", fake)
    if with_vms:
        emulated = loop("Two emulated VMs", LIBVIRT_DOMAIN_TYPE="qemu", BMC_DRIVER="redfish")
        row("the loop", emulated, "that on fake nodes", fake, "3 or more")


if __name__ == "__main__":
    main()
