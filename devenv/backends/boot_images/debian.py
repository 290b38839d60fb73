"""Debian packages, fetched by an apt with a state of its own and unpacked without running their scripts."""

import platform
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.commands import find_program, run
from devenv.backends.files import remove
from devenv.errors import HostError
from devenv.resources import VM_SETUP

HOST_PROGRAMS = {"apt-get": "apt", "dpkg-deb": "dpkg"}

SUITE = "bookworm"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
# Names Debian's default mirror on hosts that do not use one, such as Ubuntu.
SOURCE_TEMPLATES = Path("/usr/share/python-apt/templates/Debian.info")
LISTS = VM_SETUP / "debian"


def can_build() -> bool:
    return platform.machine() == "x86_64" and all(find_program(program) for program in HOST_PROGRAMS)


def read_list(file: Path) -> list[str]:
    """The words of a file, without its comments."""
    return re.sub(r"#.*", "", file.read_text()).split()


def prune(root: Path, patterns: Iterable[str]) -> None:
    for path in [path for pattern in patterns for path in root.glob(pattern)]:
        remove(path)


class Debian:
    """Three unpacked trees: the agent's system, the parts that boot a guest, and the tools that pack them."""

    def __init__(self, cache: Path) -> None:
        path = cache / "boot-images" / f"debian-{fingerprint(LISTS, Path(__file__))}"
        self.artifact = Artifact("the Debian packages", path, self._build)
        self.agent = path / "agent"
        self.boot = path / "boot"
        self.tools = path / "tools"

    @property
    def kernel(self) -> Path:
        return next(self.boot.glob("boot/vmlinuz-*"))

    @property
    def kernel_release(self) -> str:
        return self.kernel.name.removeprefix("vmlinuz-")

    def run(self, program: str, *arguments: str | Path, stdin: str = "", cwd: Path | None = None) -> str:
        """Run an unpacked program on its own C library, whatever the host's is."""
        trees = (self.tools, self.agent)
        places = (tree / folder / program for tree in trees for folder in ("bin", "sbin", "usr/bin", "usr/sbin"))
        link = next(path for path in places if path.is_symlink() or path.exists())
        # The links to kmod are absolute, so they would lead to the host's.
        file = self.agent / "bin/kmod" if program in ("depmod", "modprobe") else link
        libraries = ":".join(f"{tree}/{folder}/x86_64-linux-gnu" for tree in trees for folder in ("lib", "usr/lib"))
        loader = self.agent / "lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"
        environment = {"GCONV_PATH": f"{self.agent}/usr/lib/x86_64-linux-gnu/gconv", "LC_ALL": "C.UTF-8"}
        argv = [loader, "--library-path", libraries, "--argv0", link, file, *arguments]
        return run(argv, env=environment, stdin=stdin, cwd=cwd, timeout=1800)

    def copy_modules(self, names: Iterable[str], root: Path) -> None:
        """Give `root` these kernel modules and those that they need."""
        options = ["--dirname", str(self.boot), "--set-version", self.kernel_release, "--config", "/dev/null"]
        plan = self.run("modprobe", *options, "--show-depends", "--all", *names)
        modules = {Path(file) for file in re.findall(r"^insmod (.+\.ko)", plan, re.MULTILINE)}
        indexes = self.boot.glob("lib/modules/*/modules.*")
        for file in (*modules, *indexes):
            copy = root / file.relative_to(self.boot)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        self._index_modules(root)

    def _index_modules(self, root: Path) -> None:
        self.run("depmod", "--basedir", root, "--config", "/dev/null", self.kernel_release)

    def _build(self, path: Path) -> None:
        with tempfile.TemporaryDirectory(dir=path) as state:
            apt = _Apt(Path(state))
            unwanted = set(read_list(LISTS / "unwanted.txt"))
            agent = apt.with_dependencies(read_list(LISTS / "agent.txt")) - unwanted
            tools = apt.with_dependencies(read_list(LISTS / "tools.txt")) - unwanted - agent
            kernel = {name for name in apt.with_dependencies(["linux-image-amd64"]) if name.startswith("linux-image")}
            apt.unpack(agent, self.agent)
            apt.unpack(tools, self.tools)
            apt.unpack({*kernel, *read_list(LISTS / "boot.txt")}, self.boot)
        prune(self.boot, (f"lib/modules/*/kernel/{folder}" for folder in read_list(LISTS / "unwanted-modules.txt")))
        self._index_modules(self.boot)


class _Apt:
    """Keeps the host's proxies and credentials, but none of its sources, pins, hooks or installed packages."""

    def __init__(self, state: Path) -> None:
        if not KEYRING.exists():
            raise HostError(f"{KEYRING} is missing", hint="Install debian-archive-keyring, or run `devenv prepare`.")
        self._state = state
        for folder in ("lists/partial", "archives/partial", "empty"):
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        (state / "sources.list").write_text(f"deb [signed-by={KEYRING} target=Packages] {_mirror()} {SUITE} main\n")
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
