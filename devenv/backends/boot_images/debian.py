"""The unpacked Debian packages from which the images are made, and a way to run their programs."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.commands import run
from devenv.backends.files import remove
from devenv.engine import scope
from devenv.resources import VM_SETUP

SUITE = "bookworm"
LISTS = VM_SETUP / "debian"


def read_list(file: Path) -> list[str]:
    """The words of a file, without its comments."""
    return re.sub(r"#.*", "", file.read_text()).split()


def prune(root: Path, patterns: Iterable[str]) -> None:
    for path in [path for pattern in patterns for path in root.glob(pattern)]:
        remove(path)


def loader_of(*trees: Path) -> list[str | Path]:
    """The start of a command that runs on the libraries of these trees, whatever the host's are. The last has libc."""
    libraries = ":".join(f"{tree}/{folder}/x86_64-linux-gnu" for tree in trees for folder in ("lib", "usr/lib"))
    return [trees[-1] / "lib/x86_64-linux-gnu/ld-linux-x86-64.so.2", "--library-path", libraries]


class Debian:
    """Three unpacked trees: the agent's system, the parts that boot a guest, and the tools that pack them."""

    def __init__(self, cache: Path) -> None:
        path = cache / "boot-images" / f"debian-{fingerprint(SUITE, LISTS, Path(__file__))}"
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

    def program(self, name: str) -> Path:
        folders = "bin", "sbin", "usr/bin", "usr/sbin"
        places = (tree / folder / name for tree in (self.tools, self.agent) for folder in folders)
        return next(path for path in places if path.is_symlink() or path.exists())

    def run(self, program: str, *arguments: str | Path, stdin: str = "", cwd: Path | None = None) -> str:
        """Run an unpacked program on its own C library, whatever the host's is."""
        link = self.program(program)
        # The links to kmod are absolute, so they would lead to the host's.
        file = self.agent / "bin/kmod" if program in ("depmod", "modprobe") else link
        environment = {"GCONV_PATH": f"{self.agent}/usr/lib/x86_64-linux-gnu/gconv", "LC_ALL": "C.UTF-8"}
        environment["MKE2FS_CONFIG"] = f"{self.tools}/etc/mke2fs.conf"
        argv = [*loader_of(self.tools, self.agent), "--argv0", link, file, *arguments]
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
        self.index_modules(root)

    def index_modules(self, root: Path) -> None:
        self.run("depmod", "--basedir", root, "--config", "/dev/null", self.kernel_release)

    def _build(self, path: Path) -> None:
        from devenv.backends.boot_images.mirror import Suite

        suite = Suite(SUITE)
        unwanted = set(read_list(LISTS / "unwanted.txt"))
        agent = suite.with_dependencies(read_list(LISTS / "agent.txt")) - unwanted
        tools = suite.with_dependencies(read_list(LISTS / "tools.txt")) - unwanted - agent
        kernel = {name for name in suite.with_dependencies(["linux-image-amd64"]) if name.startswith("linux-image")}
        trees = {self.boot: {*kernel, *read_list(LISTS / "boot.txt")}, self.agent: agent, self.tools: tools}
        scope.in_parallel(lambda tree: suite.unpack(trees[tree], tree), trees)
        prune(self.boot, (f"lib/modules/*/kernel/{folder}" for folder in read_list(LISTS / "unwanted-modules.txt")))
        self.index_modules(self.boot)
