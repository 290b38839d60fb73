"""Which distribution this is, as far as its packages go."""

import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# By an ID or an ID_LIKE. Enterprise Linux is known by its PLATFORM_ID, since its ID_LIKE may be no more than `fedora`.
FAMILIES = {"debian": "debian", "ubuntu": "debian", "fedora": "fedora", "suse": "suse", "opensuse": "suse"}
# Their derivatives number themselves, but keep the code name.
BY_CODENAME = {"bookworm": "debian-12", "trixie": "debian-13", "jammy": "ubuntu-22.04"}
# Enterprise Linux has libvirt's headers in a repository that is off. RHEL's ends in x86_64-rpms, or in a cloud in
# rhui-rpms.
BUILDER_REPOSITORIES = {"rhel": "*codeready-builder-for-rhel-*[4i]-rpms", "ol": "ol*_codeready_builder"}


@dataclass(frozen=True)
class Distribution:
    title: str
    id: str = ""
    keys: tuple[str, ...] = ()  # Those of packages.toml that apply, the narrowest first.

    @classmethod
    def of(cls, facts: Mapping[str, str]) -> "Distribution":
        """`facts` are those of os-release."""
        title, name = facts.get("PRETTY_NAME", "this system"), facts.get("ID", "")
        if enterprise := re.fullmatch(r"platform:el(\d+)", facts.get("PLATFORM_ID", "")):
            return cls(title, name, (f"el-{enterprise[1]}", "el", "all"))
        family = next((FAMILIES[one] for one in (name, *facts.get("ID_LIKE", "").split()) if one in FAMILIES), None)
        codenames = (facts.get(f"{kind}_CODENAME") for kind in ("UBUNTU", "DEBIAN", "VERSION"))
        release = [BY_CODENAME[one] for one in codenames if one in BY_CODENAME][:1]
        return cls(title, name, (*release, family, *["el"] * (family == "fedora"), "all") if family else ())

    @property
    def uses_apt(self) -> bool:
        return "debian" in self.keys

    def installer(self, names: Sequence[str]) -> list[str]:
        """The command that installs these packages."""
        if self.uses_apt:
            return ["apt-get", "install", "--yes", "--no-install-recommends", *names]
        if "suse" in self.keys:
            return ["zypper", "--non-interactive", "install", "--no-recommends", *names]
        repositories = [f"--enablerepo={BUILDER_REPOSITORIES.get(self.id, 'crb')}"]
        is_off = "libvirt-devel" in names and "fedora" not in self.keys
        return ["dnf", "install", "--assumeyes", "--setopt=install_weak_deps=False", *repositories * is_off, *names]


def distribution() -> Distribution:
    try:
        return Distribution.of(platform.freedesktop_os_release())
    except OSError:
        return Distribution("this system")
