"""`devenv ipxe build`, and embedded labs that serve its firmware."""

import pytest

from tests.support import published_train
from tests.support.host_labs import HostLab
from tests.support.labs import states
from tests.support.rig.layers import read_archive

COMMIT = "git -C /tmp/ipxe -c user.name=test -c user.email=test@localhost commit -q --all --message=edit"


def build(lab):
    """The firmware's folder, its last line, and whether the builder ran."""
    done = lab.run("ipxe", "build")
    folder = done.stdout.strip()
    return folder, lab.root(f"tail -c4 {folder}/snponly.efi").strip(), "creating iPXE" in done.stderr


def test_the_firmware_follows_its_inputs_and_only_our_clone_is_refreshed(lab):
    lab.root(f"git init -qb main /tmp/ipxe; cd /tmp/ipxe; mkdir src; echo one >src/Makefile; git add .; {COMMIT}")
    lab.set(DEVENV_IPXE_REPO="/tmp/ipxe", IPXE_RELEASE_BRANCH="v1.0.0", DEVENV_CACHE_DIR="/tmp/cache")
    lab.root("git -C /tmp/ipxe tag v1.0.0")
    before = lab.machine.snapshot()
    first, *result = build(lab)
    assert result == ["one", True]

    lab.root(f"echo two >/tmp/ipxe/src/Makefile; {COMMIT}; git -C /tmp/ipxe tag --force v1.0.0")
    assert build(lab) == (first, "one", False)
    lab.set(IPXE_SOURCE_FORCE_UPDATE="true")
    assert build(lab)[1:] == ("two", True)
    lab.set(IPXE_ENABLE_IPV6="true")
    assert build(lab)[1:] == ("two", True)

    lab.root("echo own >/tmp/ipxe/src/Makefile")
    lab.set(IPXE_SOURCE_DIR="/tmp/ipxe")
    assert build(lab)[1:] == ("own", True)
    assert lab.root("git -C /tmp/ipxe status --porcelain --ignored") == " M src/Makefile\n"
    assert lab.machine.snapshot() == before


def test_what_cannot_be_built_is_refused(lab):
    lab.set(IPXE_SOURCE_DIR="/etc")
    assert "has no src/Makefile" in lab.run("ipxe", "build", status=2).stderr
    lab.with_ipxe_source().set(IPXE_ENABLE_TLS="true")
    assert "there is none yet" in lab.run("ipxe", "build", status=2).stderr


@published_train.needs_programs
@pytest.mark.parametrize("cluster", ["embedded", "kind"])
def test_a_vm_boots_the_real_build_and_chains_over_https(lab_machine, cluster):
    """Both labs have one certificate, so that iPXE is built once."""
    machine = lab_machine("docker")
    builder = machine.publish(
        "real/ipxe-builder", read_archive(published_train.CONTROLLERS / "images/ipxe-builder.tar")
    )
    files = {"CACERT": "ca.pem", "CAKEY": "ca.key", "CERT": "ipxe.crt", "KEY": "ipxe.key"}
    settings = {f"IPXE_{name}_FILE": f"/opt/ipxe-certs/{file}" for name, file in files.items()}
    settings |= {"IPXE_SOURCE_DIR": published_train.CONTROLLERS / "ipxe", "IPXE_BUILDER_IMAGE": builder}
    settings |= dict.fromkeys(["BUILD_IPXE", "IPXE_ENABLE_TLS", "IPXE_ENABLE_IPV6", "DEVENV_ISOLATED"], "true")
    with HostLab(machine, BOOTSTRAP_CLUSTER=cluster, NUM_NODES=1, **settings) as lab:
        assert states(lab.up()) == {"node-0": "available"}
        console = lab.run("logs", "node-0").stdout
        # This build writes each character to the serial port and to the firmware's console, which is that port too.
        assert "".join(2 * letter for letter in "Start chainloading https://172.22.0.2:8084/boot.ipxe") in console
        assert "Starting ironic-python-agent" in console
