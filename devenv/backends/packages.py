"""Which system packages this host lacks."""

import platform
import re
import shlex
import sys
import sysconfig
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from devenv.backends import privileged
from devenv.backends.commands import CommandError, find_program, run
from devenv.errors import HostError
from devenv.helper.distributions import Distribution
from devenv.helper.distributions import distribution as distribution
from devenv.resources import PINS


@dataclass(frozen=True)
class Need:
    """One line of packages.toml."""

    name: str
    proofs: list[str]
    packages: Mapping[str, list[str]]
    only: str = ""

    def is_met_on(self, host: Distribution) -> bool:
        return bool(self.only and self.only not in host.keys) or any(map(_exists, self.proofs))

    def packages_on(self, host: Distribution) -> list[str]:
        return next((self.packages[key] for key in host.keys if key in self.packages), [])


def missing_packages(features: Iterable[str]) -> list[str]:
    """The packages to install for these sections of packages.toml."""
    host = distribution()
    unmet = [need for need in needs(features) if not need.is_met_on(host)]
    if unobtainable := list(dict.fromkeys(need.name for need in unmet if not need.packages_on(host))):
        raise HostError(
            f"devenv needs {', '.join(unobtainable)}, and knows no package for that on {host.title}",
            hint="Install it yourself, then run the command again.",
        )
    names = sorted({name for need in unmet for name in need.packages_on(host)})
    if not names:
        return []
    return _missing_debs(names) if host.uses_apt else _missing_rpms(names)


def needs(features: Iterable[str]) -> list[Need]:
    text = (PINS / "packages.toml").read_text()
    table = tomllib.loads(text.replace("{minor}", str(sys.version_info.minor)).replace("{kernel}", platform.release()))
    include = sysconfig.get_path("include")
    return [
        Need(name, [proof.format(include=include) for proof in line.pop("proof")], line, line.pop("only", ""))
        for feature in dict.fromkeys(features)
        for name, line in table[feature].items()
    ]


def command_for(names: Sequence[str]) -> str:
    """For an administrator to run."""
    return shlex.join(["sudo", *distribution().installer(names)])


def install(names: Sequence[str], *, enables_libvirt: bool = True) -> None:
    privileged.call("packages", {"names": names, "enables_libvirt": enables_libvirt}, timeout=3600)


def _exists(proof: str) -> bool:
    return any(Path("/").glob(proof[1:])) if proof.startswith("/") else find_program(proof) is not None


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
