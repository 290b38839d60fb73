"""The small agent: ironic-python-agent on a few Debian packages, as a squashfs inside an initramfs."""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from devenv.backends.boot_images.debian import Debian, prune, read_list
from devenv.backends.boot_images.initramfs import START_SSH, STORAGE_MODULES, initramfs_inputs, pack_initramfs
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.commands import run
from devenv.resources import VM_SETUP

INPUTS = VM_SETUP / "agent"
PYTHON = "3.11"
SITE_PACKAGES = "usr/lib/python3/dist-packages"
BUSYBOX_PROGRAMS = ("awk", "grep", "gzip", "sed", "tar")
# Cheapest for an emulated guest. With fragments, it would unpack a whole block for each small file.
COMPRESSION = ("-comp", "lz4", "-Xhc", "-no-fragments")


def small_agent(cache: Path) -> Artifact:
    """Holds ironic-python-agent.kernel and ironic-python-agent.initramfs."""
    debian = Debian(cache)
    inputs = fingerprint(debian.artifact.path.name, initramfs_inputs(), INPUTS, Path(__file__))
    return Artifact("the small agent", cache / "boot-images" / f"agent-{inputs}", partial(_build, debian, cache))


def _build(debian: Debian, cache: Path, path: Path) -> None:
    debian.artifact.ensure()
    with tempfile.TemporaryDirectory(dir=path) as work:
        system, initramfs = Path(work, "system"), Path(work, "initramfs")
        shutil.copytree(debian.agent, system, symlinks=True)
        _install_agent(system, cache)
        prune(system, read_list(INPUTS / "unwanted-files.txt"))
        _compile(debian, system)
        _add_our_files(debian, system)
        debian.copy_modules([*read_list(STORAGE_MODULES), *read_list(INPUTS / "modules.txt")], system)
        initramfs.mkdir()
        options = [*COMPRESSION, "-all-root", "-no-xattrs", "-quiet", "-no-progress"]
        debian.run("mksquashfs", system, initramfs / "system.squashfs", *options)
        output = path / "ironic-python-agent.initramfs"
        pack_initramfs(debian, initramfs, init=INPUTS / "init", modules=["loop", "squashfs", "overlay"], output=output)
    shutil.copy(debian.kernel, path / "ironic-python-agent.kernel")


def _install_agent(system: Path, cache: Path) -> None:
    from uv import find_uv_bin

    guest = ["--python-version", PYTHON, "--python-platform", "x86_64-manylinux_2_36", "--only-binary", ":all:"]
    target = ["--python", sys.executable, "--target", str(system / SITE_PACKAGES), "--link-mode", "copy"]
    pinned = ["--require-hashes", "--no-deps", "--requirement", str(INPUTS / "requirements.txt")]
    run([find_uv_bin(), "pip", "install", "--quiet", "--cache-dir", cache / "uv", *guest, *target, *pinned])


def _compile(debian: Debian, system: Path) -> None:
    """Bytecode replaces the sources, except the agent's own, which its tracebacks quote."""

    def compile_all(*arguments: str | Path) -> None:
        debian.run(f"python{PYTHON}", "-I", "-B", "-m", "compileall", "-q", "-j0", "-s", system, "-p", "/", *arguments)

    agent = system / SITE_PACKAGES / "ironic_python_agent"
    libraries = (system / f"usr/lib/python{PYTHON}", system / SITE_PACKAGES)
    compile_all("--invalidation-mode", "unchecked-hash", agent)
    compile_all("-b", "-x", "dist-packages/ironic_python_agent/", *libraries)
    for source in [source for folder in libraries for source in folder.rglob("*.py")]:
        if not source.is_relative_to(agent):
            source.unlink()


def _add_our_files(debian: Debian, system: Path) -> None:
    shutil.copytree(INPUTS / "files", system, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(START_SSH, system / "sbin")
    for script in (INPUTS / "files/sbin").iterdir():
        (system / "sbin" / script.name).chmod(0o755)
    shutil.copy(debian.boot / "bin/busybox", system / "bin")
    for name in BUSYBOX_PROGRAMS:
        (system / "bin" / name).symlink_to("busybox")
    for folder in ("dev", "proc", "sys", "run", "tmp", "mnt", "root", "var/log", "etc/ironic-python-agent.d"):
        (system / folder).mkdir(parents=True, exist_ok=True)
    (system / "var/run").symlink_to("/run")
    (system / "etc/mtab").symlink_to("/proc/self/mounts")
    # pyudev finds its library through the linker's cache.
    run([system / "sbin/ldconfig", "-r", system])
