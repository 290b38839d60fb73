"""Which system packages this host lacks, and where its packages keep their files."""

import os
import platform
import re
import sys
import sysconfig
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from devenv.backends import privileged
from devenv.backends.commands import CommandError, find_program, run
from devenv.errors import HostError
from devenv.resources import PINS

FAMILY_BY_RELEASE = {
    **dict.fromkeys(["debian-12", "debian-13", "ubuntu-22.04", "ubuntu-24.04"], "debian"),
    **dict.fromkeys(["centos-9", "centos-10", "rhel-9", "rhel-10"], "el"),
    **dict.fromkeys(["opensuse-leap-15", "opensuse-leap-16"], "suse"),
}

HOST_FILES = {
    "undionly.kpxe": ["/usr/lib/ipxe/undionly.kpxe", "/usr/share/ipxe/undionly.kpxe"],
    "snponly.efi": [
        "/usr/lib/ipxe/snponly.efi",
        "/usr/share/ipxe/ipxe-snponly-x86_64.efi",
        "/usr/share/ipxe/snp-x86_64.efi",
    ],
    "isolinux.bin": ["/usr/lib/ISOLINUX/isolinux.bin", "/usr/share/syslinux/isolinux.bin"],
    "ldlinux.c32": ["/usr/lib/syslinux/modules/bios/ldlinux.c32", "/usr/share/syslinux/ldlinux.c32"],
}


@dataclass(frozen=True)
class Distribution:
    title: str
    release: str

    @property
    def family(self) -> str | None:
        return FAMILY_BY_RELEASE.get(self.release)


@dataclass(frozen=True)
class Need:
    """One line of packages.toml."""

    proofs: list[str]
    packages: Mapping[str, list[str]]

    @property
    def met(self) -> bool:
        return any(map(_exists, self.proofs))

    def packages_on(self, host: Distribution) -> list[str]:
        keys = (host.release, host.family, "all") if host.family else ()
        return next((self.packages[key] for key in keys if key in self.packages), [])


def distribution() -> Distribution:
    try:
        facts = platform.freedesktop_os_release()
    except OSError:
        return Distribution("this system", "")
    version = facts.get("VERSION_ID", "")
    if facts["ID"] != "ubuntu":
        version = version.partition(".")[0]
    return Distribution(facts["PRETTY_NAME"], f"{facts['ID']}-{version}")


def missing_packages(features: Iterable[str]) -> list[str]:
    """The packages to install for these sections of packages.toml."""
    host = distribution()
    unmet = [need for need in needs(features) if not need.met]
    if unobtainable := sorted({need.proofs[0] for need in unmet if need.proofs and not need.packages_on(host)}):
        raise HostError(
            f"devenv needs {', '.join(unobtainable)}, and knows no package for that on {host.title}",
            hint="Install it yourself, then run the command again.",
        )
    names = sorted({name for need in unmet for name in need.packages_on(host)})
    if not names:
        return []
    return _missing_debs(names) if host.family == "debian" else _missing_rpms(names)


def needs(features: Iterable[str]) -> list[Need]:
    text = (PINS / "packages.toml").read_text()
    table = tomllib.loads(text.replace("{minor}", str(sys.version_info.minor)))
    lines = [line for feature in dict.fromkeys(features) for line in table[feature].values()]
    include = sysconfig.get_path("include")
    return [Need([proof.format(include=include) for proof in line.pop("proof", [])], line) for line in lines]


def expected_host_file(name: str) -> Path:
    """Where one of HOST_FILES is, or will be once its package is installed."""
    places = [Path(place) for place in HOST_FILES[name]]
    usual = {"debian": places[0], "el": places[1]}.get(distribution().family or "", places[-1])
    return next((place for place in places if place.exists()), usual)


def _exists(proof: str) -> bool:
    if proof in HOST_FILES:
        return expected_host_file(proof).exists()
    return os.access(proof, os.F_OK) if "/" in proof else find_program(proof) is not None


def _missing_debs(names: list[str]) -> list[str]:
    answer = _query(["dpkg-query", "--show", r"--showformat=${Package} ${db:Status-Status}\n", *names])
    installed = re.findall(r"^(\S+) (?:installed|triggers-\w+)$", answer, re.MULTILINE)
    return [name for name in names if name not in installed]


def _missing_rpms(names: list[str]) -> list[str]:
    return re.findall(r"^no package provides (\S+)$", _query(["rpm", "-q", "--whatprovides", *names]), re.MULTILINE)


def _query(argv: list[str]) -> str:
    try:
        return run(argv, env={"LC_ALL": "C"}, timeout=60)
    except CommandError as error:
        # Both tools count an unknown name as a failure.
        if re.search("no packages found matching|no package provides", error.output):
            return error.output
        raise


def install(names: Sequence[str]) -> None:
    privileged.call("packages", {"names": names}, timeout=3600)
