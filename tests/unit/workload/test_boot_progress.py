"""A machine's stage, from lines that real consoles have shown."""

import pytest

from devenv.workload import boot_progress

BOOT = [
    ("firmware", '\x1b[2J\x1b[01;01HBdsDxe: loading Boot0001 "UEFI Misc Device" from PciRoot(0x0)'),
    ("Linux", "Linux has started"),
    ("cloud-init", "[   13.1] cloud-init[235]: Cloud-init v. 22.4.2 running 'init-local' at Tue, 29 Dec 2026"),
    ("cloud-init", "[   25.3] cloud-init[273]: ci-info: | enp1s0 | True | 172.22.0.101 |"),
    ("cloud-init", "t1 login: [   37.7] cloud-init[374]: Cloud-init v. 22.4.2 running 'modules:final' at Tue"),
    ("kubeadm preflight", "[   48.9] cloud-init[374]: [preflight] Running pre-flight checks"),
    ("kubeadm preflight", "[   49.0] cloud-init[374]: \t[ERROR Port-10250]: Port 10250 is in use"),
    ("kubeadm preflight", "[   49.1] cloud-init[374]: error: error execution phase preflight: preflight checks failed"),
    ("kubeadm failed", "[   49.2] cloud-init[374]: DEVENV-KUBEADM-FAILED"),
    ("kubeadm failed", "[   49.3] cloud-init[374]: Cloud-init v. 22.4.2 finished at Tue, 29 Dec 2026"),
]


def console(lines):
    return "".join(f"{line}\r\n" for _, line in lines)


@pytest.mark.parametrize("count", range(1, len(BOOT) + 1))
@pytest.mark.parametrize("earlier", [[], BOOT], ids=["first boot", "after a failed boot"])
def test_the_stage_is_that_of_the_latest_boot(earlier, count):
    assert boot_progress.of_console(console(earlier + BOOT[:count])).stage == BOOT[count - 1][0]


def test_a_failure_quotes_only_what_the_commands_printed():
    assert boot_progress.of_console(console(BOOT * 2)).output == (
        "[preflight] Running pre-flight checks",
        "\t[ERROR Port-10250]: Port 10250 is in use",
        "error: error execution phase preflight: preflight checks failed",
    )


def test_user_data_that_a_guest_prints_is_no_failure():
    assert boot_progress.of_console("user_data:\n    echo DEVENV-KUBEADM-FAILED\n") == boot_progress.Progress()
