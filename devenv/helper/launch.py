"""Becomes a program in a sandbox: a service, or the command of `devenv exec`."""

import os
import signal
import stat
import sys
from pathlib import Path
from typing import Any, NoReturn

from devenv.errors import DevenvError
from devenv.helper import linux, pretence
from devenv.helper.places import Places

KVM = Path("/dev/kvm")


def main(program: dict[str, Any]) -> NoReturn:
    places = Places.of(program)
    if log := program.get("log"):
        for stream in 1, 2:
            os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    if program.get("from_outside"):
        Path(program["from_outside"]).unlink()  # The request's own file: it holds the user's environment.
        _enter(places)
    if not program.get("on_host_network"):
        linux.join(linux.open_namespace(places.network))
    _take_identity(program, places)
    os.chdir(program["cwd"])
    if "umask" in program:  # The user's own command has the user's, and a service keeps the helper's.
        os.umask(program["umask"])
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(program["argv"][0], program["argv"], program["env"])
    except OSError as error:
        print(f"cannot run {program['argv'][0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)


def _enter(places: Places) -> None:
    """Return in a child that is inside the sandbox; the parent passes signals down and the exit status up."""
    if (init := places.init_pid()) is None:
        raise DevenvError("the lab is not running")
    kinds = ("user", "pid", "mnt") if places.home else ("pid", "mnt")
    for namespace in [linux.open_namespace(f"/proc/{init}/ns/{kind}") for kind in kinds]:
        linux.join(namespace)
    if (child := os.fork()) == 0:
        return
    for from_terminal in signal.SIGINT, signal.SIGQUIT:  # The child gets these by itself.
        signal.signal(from_terminal, signal.SIG_IGN)
    for passed_on in signal.SIGTERM, signal.SIGHUP:
        signal.signal(passed_on, lambda number, _: os.kill(child, number))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os._exit(status if status >= 0 else 128 - status)


def _take_identity(program: dict[str, Any], places: Places) -> None:
    """The program's view of the files, and its user."""
    groups = linux.groups_of(program["uid"], program["gid"])
    if program.get("mounts") or program.get("root_dir"):
        _arrange_mounts(program, places)
    if places.home and program.get("as_root"):
        pretence.skip_changes_of_owner()
    elif places.home:
        linux.appear_as(program["uid"], program["gid"])
    if root := program.get("root_dir"):  # Not sooner, since the kernel makes no user namespace in a chroot.
        os.chroot(root)
    if not program.get("as_root"):
        linux.become(program, groups)


def _arrange_mounts(program: dict[str, Any], places: Places) -> None:
    linux.unshare(linux.MOUNTS)
    if program.get("lend_kvm") and KVM.exists() and not places.home:
        _share_kvm(places, program["uid"], program["gid"])
    root = Path(program.get("root_dir") or "/")
    for target, source in program["mounts"].items():
        linux.mount(source, root / target.lstrip("/"), flags=linux.BIND | linux.RECURSIVE)


def _share_kvm(places: Places, uid: int, gid: int) -> None:
    """Cover /dev/kvm with a twin that the user owns.

    QEMU runs as the user. If the user cannot open a device that root can, libvirt probes QEMU anew on every call.
    """
    folder = places.run / "devices"
    folder.mkdir(exist_ok=True)
    linux.mount("tmpfs", folder, "tmpfs")
    os.mknod(folder / "kvm", stat.S_IFCHR | 0o600, KVM.stat().st_rdev)
    os.chown(folder / "kvm", uid, gid)
    linux.mount(folder / "kvm", KVM, flags=linux.BIND)
