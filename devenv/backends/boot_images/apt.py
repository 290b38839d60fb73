"""An apt with a state of its own, which unpacks Debian's packages without running their scripts."""

import re
from collections.abc import Iterable
from pathlib import Path

from devenv.backends.commands import run
from devenv.errors import HostError

SUITE = "bookworm"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
# Names Debian's default mirror on hosts that do not use one, such as Ubuntu.
SOURCE_TEMPLATES = Path("/usr/share/python-apt/templates/Debian.info")


class Apt:
    """Keeps the host's proxies and credentials, but none of its sources, pins, hooks or installed packages."""

    def __init__(self, state: Path, suite: str = SUITE) -> None:
        if not KEYRING.exists():
            raise HostError(f"{KEYRING} is missing", hint="Install debian-archive-keyring, or run `devenv prepare`.")
        self._state = state
        for folder in ("lists/partial", "archives/partial", "empty"):
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        (state / "sources.list").write_text(f"deb [signed-by={KEYRING} target=Packages] {_mirror()} {suite} main\n")
        (state / "apt.conf").write_text("#clear APT::Update;\n#clear APT::Architectures;\n")
        self._run("update", "--error-on=any")

    def with_dependencies(self, names: Iterable[str]) -> set[str]:
        plan = self._run("install", "--simulate", "--no-install-recommends", *names)
        return set(re.findall(r"^Inst (\S+)", plan, re.MULTILINE))

    def unpack(self, names: Iterable[str], tree: Path) -> None:
        self._run("download", *names)
        for package in sorted(self._state.glob("*.deb")):
            run(["dpkg-deb", "--extract", package, tree])
            package.unlink()

    def _run(self, *arguments: str) -> str:
        state = self._state
        settings = {
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Etc::sourcelist": state / "sources.list",
            "Dir::Etc::sourceparts": state / "empty",
            "Dir::Etc::preferences": state / "empty/preferences",
            "Dir::Etc::preferencesparts": state / "empty",
            "APT::Default-Release": "",
            "Acquire::Retries": 3,
        }
        options = [f"--option={name}={value}" for name, value in settings.items()]
        argv = ["apt-get", "--quiet", f"--config-file={state}/apt.conf", *options, *arguments]
        return run(argv, cwd=state, env={"LC_ALL": "C"}, timeout=3600)


def _mirror() -> str:
    """The host's own Debian mirror, or else Debian's default."""
    in_use = run(["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]).split()
    if in_use:
        return in_use[0]
    templates = SOURCE_TEMPLATES.read_text() if SOURCE_TEMPLATES.exists() else ""
    if default := re.search(r"^BaseURI: (\S+/debian/?)$", templates, re.MULTILINE):
        return default[1]
    raise HostError("no Debian mirror is known", hint="Install python-apt-common, or set DEVENV_AGENT=upstream.")
