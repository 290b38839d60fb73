"""A machine's own subtree in each cgroup hierarchy. Whatever its engine makes lands beneath it."""

from pathlib import Path

from devenv.errors import HostError

ROOT = Path("/sys/fs/cgroup")
# By default a whole machine would weigh as much as one busy process, and miss kind's deadlines beside a few.
CPU_SHARES = 4096


def folders_for(name):
    if (ROOT / "cgroup.controllers").exists():
        raise HostError("the rig needs cgroup v1, and this machine has only v2")
    memberships = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    folders = [ROOT / (kind.removeprefix("name=") or "unified") / path[1:] for _, kind, path in memberships]
    return [folder / f"devenv-rig-{name}" for folder in folders if folder.is_dir()]


def create(folders):
    for folder in folders:
        folder.mkdir(exist_ok=True)
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if (folder / setting).exists():
                (folder / setting).write_text((folder.parent / setting).read_text())
        if (folder / "cpu.shares").exists():
            (folder / "cpu.shares").write_text(str(CPU_SHARES))


def members(folder):
    try:
        return {int(pid) for pid in (folder / "cgroup.procs").read_text().split()}
    except FileNotFoundError:
        return set()


def remove(folders):
    """False while processes are still leaving."""
    try:
        for folder in folders:
            for child in sorted(folder.glob("**/"), reverse=True):
                child.rmdir()
    except OSError:
        return False
    return True
