import platform
import shutil

import pytest

from devenv.backends import packages
from devenv.backends.packages import Distribution, Need, expected_host_file, missing_packages, needs
from devenv.errors import HostError, UsageError
from devenv.helper import packages as installer

EVERYWHERE = ["lab", "vms", "boot", "nat", "tpm", "podman", "mariadb"]


@pytest.fixture
def host(monkeypatch):
    def become(name, version, *, lacking=()):
        facts = {"ID": name, "VERSION_ID": version, "PRETTY_NAME": f"{name} {version}"}
        monkeypatch.setattr(platform, "freedesktop_os_release", lambda: facts)
        monkeypatch.setattr(packages, "_exists", lambda proof: proof not in lacking)

    return become


@pytest.mark.parametrize("release", packages.FAMILY_BY_RELEASE)
def test_every_distribution_has_packages_that_the_installer_accepts(release):
    for need in needs(EVERYWHERE):
        names = need.packages_on(Distribution("", release))
        assert names, need
        assert all(map(installer.PACKAGE_NAME.fullmatch, names))


def test_the_table_names_only_known_distributions():
    keys = {key for need in needs([*EVERYWHERE, "docker", "image-build", "checks"]) for key in need.packages}
    assert keys <= {"all", *packages.FAMILY_BY_RELEASE, *packages.FAMILY_BY_RELEASE.values()}


def test_a_release_beats_its_family():
    (docker,) = needs(["docker"])
    assert "docker-cli" in docker.packages_on(Distribution("", "debian-13"))
    assert "docker-cli" not in docker.packages_on(Distribution("", "debian-12"))


@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="needs dpkg")
def test_asks_dpkg_about_what_has_no_proof(host, monkeypatch):
    host("ubuntu", "24.04", lacking=["absent"])
    table = [Need([], {"all": ["dpkg"]}), Need(["absent"], {"all": ["devenv-a"]}), Need(["sh"], {"all": ["devenv-b"]})]
    monkeypatch.setattr(packages, "needs", lambda features: table)
    assert missing_packages(["lab"]) == ["devenv-a"]


def test_an_unknown_distribution_is_fine_until_a_program_is_absent(host):
    host("arch", "")
    assert missing_packages(EVERYWHERE) == []
    host("arch", "", lacking=["ipmitool", "virsh"])
    with pytest.raises(HostError, match=r"needs ipmitool, virsh.* on arch"):
        missing_packages(EVERYWHERE)


def test_a_program_that_the_distribution_does_not_ship_is_named(host):
    host("rhel", "9.6", lacking=["docker"])
    with pytest.raises(HostError, match="needs docker"):
        missing_packages(["docker"])


def test_a_host_file_is_found_wherever_it_is_and_expected_where_it_will_be(host, monkeypatch, tmp_path):
    places = [tmp_path / family for family in ("debian", "el", "suse")]
    monkeypatch.setitem(packages.HOST_FILES, "snponly.efi", list(map(str, places)))
    host("centos", "10")
    assert expected_host_file("snponly.efi") == places[1]
    places[2].touch()
    assert expected_host_file("snponly.efi") == places[2]


@pytest.mark.parametrize("names", [None, "git", [1], ["--help"], ["devenv-a-"], ["{{ 1 }}"], ["./a.deb"], ["a b"]])
def test_the_installer_takes_only_package_names(names):
    with pytest.raises(UsageError, match="not a list of package names"):
        installer.main({"names": names})
