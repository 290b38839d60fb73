import os
import platform
import shlex
import shutil
import subprocess

import pytest

from devenv.backends import packages
from devenv.backends.packages import Need, missing_packages, needs
from devenv.errors import HostError, UsageError
from devenv.helper import packages as installer
from devenv.helper.distributions import Distribution
from tests.support.labs import CHECKOUT

EVERYWHERE = ["lab", "git", "vms", "bindings", "boot", "nat", "tpm", "podman", "mariadb", "firewall", "capm3-suite"]
APT = "python3-venv", None
JAMMY = "ubuntu-22.04", "python3.11-venv", None
# The fields that count, as each system's own os-release has them (from the collections chef/os_release and
# which-distro/os-release), then its first key in packages.toml, its package of Python, and the repository to enable.
SYSTEMS = {
    "ID=debian VERSION_ID=12 VERSION_CODENAME=bookworm": ("debian-12", *APT),
    "ID=debian VERSION_ID=13 VERSION_CODENAME=trixie": ("debian-13", *APT),
    "ID=ubuntu ID_LIKE=debian VERSION_ID=22.04 UBUNTU_CODENAME=jammy": JAMMY,
    "ID=ubuntu ID_LIKE=debian VERSION_ID=24.04 UBUNTU_CODENAME=noble": ("debian", *APT),
    "ID=ubuntu ID_LIKE=debian VERSION_ID=25.10 UBUNTU_CODENAME=questing": ("debian", *APT),
    "ID=linuxmint ID_LIKE='ubuntu debian' VERSION_ID=21.3 UBUNTU_CODENAME=jammy": JAMMY,
    "ID=linuxmint ID_LIKE=debian VERSION_ID=6 VERSION_CODENAME=faye DEBIAN_CODENAME=bookworm": ("debian-12", *APT),
    "ID=centos ID_LIKE='rhel fedora' VERSION_ID=9 PLATFORM_ID=platform:el9": ("el-9", "python3.12", "crb"),
    "ID=rhel ID_LIKE=fedora VERSION_ID=9.6 PLATFORM_ID=platform:el9": ("el-9", "python3.12", "codeready"),
    "ID=rhel ID_LIKE='centos fedora' VERSION_ID=10.0 PLATFORM_ID=platform:el10": ("el-10", "python3", "codeready"),
    "ID=rocky ID_LIKE='rhel centos fedora' VERSION_ID=9.3 PLATFORM_ID=platform:el9": ("el-9", "python3.12", "crb"),
    "ID=almalinux ID_LIKE='rhel centos fedora' VERSION_ID=10.0 PLATFORM_ID=platform:el10": ("el-10", "python3", "crb"),
    "ID=ol ID_LIKE=fedora VERSION_ID=9.1 PLATFORM_ID=platform:el9": ("el-9", "python3.12", "codeready_builder"),
    "ID=fedora VERSION_ID=43 VERSION_CODENAME=''": ("fedora", "python3", None),
    "ID=nobara ID_LIKE='rhel centos fedora' VERSION_ID=40 PLATFORM_ID=platform:f40": ("fedora", "python3", None),
    "ID=opensuse-leap ID_LIKE='suse opensuse' VERSION_ID=15.6": ("suse", "python311", None),
    "ID=opensuse-leap ID_LIKE='suse opensuse' VERSION_ID=16.0": ("suse", "python3", None),
}


def facts_of(fields):
    return dict(field.split("=") for field in shlex.split(fields))


@pytest.fixture
def host(monkeypatch):
    def become(words, *, lacking=()):
        (fields,) = [one for one in SYSTEMS if all(word in one for word in words.split())] or [f"ID={words}"]
        monkeypatch.setattr(platform, "freedesktop_os_release", lambda: facts_of(fields) | {"PRETTY_NAME": words})
        monkeypatch.setattr(packages, "_exists", lambda proof: not any(part in proof for part in lacking))
        monkeypatch.setattr(packages, "_missing_rpms", list)

    return become


@pytest.mark.parametrize("fields", SYSTEMS)
def test_every_system_gets_its_own_packages_and_repository(fields):
    system, (key, _, repository) = Distribution.of(facts_of(fields)), SYSTEMS[fields]
    assert system.keys[0] == key
    wanted = [need.packages_on(system) for need in needs(EVERYWHERE) if need.only in ("", key)]
    assert all(wanted)
    names = [name for some in wanted for name in some]
    assert all(map(installer.PACKAGE_NAME.fullmatch, names))
    command = system.installer(names)
    assert command[0] == {"debian": "apt-get", "el": "dnf", "suse": "zypper"}[system.keys[-2]]
    assert [repository in word for word in command if "--enablerepo" in word] == [True] * bool(repository)


@pytest.mark.parametrize("fields", [*SYSTEMS, "ID=arch"])
def test_a_checkout_installs_a_python_that_is_new_enough(fields, tmp_path):
    (release := tmp_path / "os-release").write_text(fields + "\n")
    argv = ["bash", "-c", 'source ./devenv-cli; python_installer "$1"', "bash", release]
    words = subprocess.run(argv, cwd=CHECKOUT, capture_output=True, text=True, check=True).stdout.split()
    assert [word for word in words if word.startswith("python")] == list(SYSTEMS.get(fields, ())[1:2])


def test_a_checkout_refuses_another_processor_before_it_installs_anything(tmp_path):
    shutil.copytree(CHECKOUT / "requirements", tmp_path / "requirements")
    for name in "devenv-cli", "pyproject.toml":
        shutil.copy(CHECKOUT / name, tmp_path)
    (tmp_path / "uname").write_text("#!/bin/sh\necho aarch64\n")
    (tmp_path / "uname").chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.defpath}"}
    done = subprocess.run([tmp_path / "devenv-cli", "up"], env=environment, capture_output=True, text=True)
    assert (done.returncode, "this one is aarch64" in done.stderr) == (3, True)
    assert not (tmp_path / ".venv").exists()


def test_every_need_has_a_proof_and_names_only_known_systems():
    known = {key for fields in SYSTEMS for key in Distribution.of(facts_of(fields)).keys}
    for need in needs([*EVERYWHERE, "docker", "checks"]):
        assert need.proofs
        assert set(need.packages) <= known


def test_a_release_beats_its_family(host):
    host("trixie", lacking=["docker"])
    assert "docker-cli" in needs(["docker"])[0].packages_on(packages.distribution())
    host("VERSION_ID=12", lacking=["docker"])
    assert "docker-cli" not in needs(["docker"])[0].packages_on(packages.distribution())


def test_only_enterprise_linux_10_needs_more_kernel_modules(host):
    host("almalinux", lacking=["nft_compat"])
    assert missing_packages(["firewall"]) == [f"kernel-modules-extra-{platform.release()}"]
    host("rocky", lacking=["nft_compat"])
    assert missing_packages(["firewall"]) == []


@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="needs dpkg")
def test_a_package_that_is_installed_meets_its_need_wherever_it_keeps_its_files(host, monkeypatch):
    host("noble", lacking=["absent"])
    table = [Need("", [proof], {"all": [name]}) for proof, name in [("absent", "dpkg"), ("absent", "a1"), ("sh", "b1")]]
    monkeypatch.setattr(packages, "needs", lambda features: table)
    assert missing_packages(["lab"]) == ["a1"]


def test_an_unknown_system_gets_a_list_of_what_to_install(host):
    host("arch")
    assert missing_packages(EVERYWHERE) == []
    host("arch", lacking=["ipmitool", "libvirt_driver_qemu", ".rom"])
    with pytest.raises(HostError, match=r"needs libvirt's QEMU driver, QEMU's iPXE ROMs, ipmitool, .* on arch"):
        missing_packages(EVERYWHERE)


def test_a_program_that_the_distribution_does_not_ship_is_named(host):
    host("ID=rhel 9.6", lacking=["docker"])
    with pytest.raises(HostError, match="needs docker"):
        missing_packages(["docker"])


@pytest.mark.parametrize("names", [None, "git", [1], ["--help"], ["devenv-a-"], ["{{ 1 }}"], ["./a.deb"], ["a b"]])
def test_the_installer_takes_only_package_names(names):
    with pytest.raises(UsageError, match="not a list of package names"):
        installer.main({"names": names})
