"""What one embedded lab could leave behind on this machine, while other test runs have labs of their own."""

import contextlib
import ctypes
import json
import os
import tempfile
from collections import namedtuple
from pathlib import Path

import psutil

from tests.support.labs import CACHE, as_root, eventually

PR_SET_CHILD_SUBREAPER = 36
Process = namedtuple("Process", "pid state network mounts pids command")


@contextlib.contextmanager
def adopting_orphans():
    """Whatever this process starts meanwhile stays its descendant, even a daemon that root started under sudo."""
    prctl, me = ctypes.CDLL(None).prctl, psutil.Process()
    earlier = me.children()
    assert prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    try:
        yield
    finally:
        prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
        for orphan in set(me.children()) - set(earlier):
            os.waitpid(orphan.pid, os.WNOHANG)


def _descendants():
    """Those that live. They are listed first, so that `ps` is not among them."""
    ours = {str(process.pid) for process in psutil.Process().children(recursive=True)}
    lines = as_root("ps", "-eww", "--no-headers", "-o", "pid,state,netns,mntns,pidns,args").splitlines()
    processes = (Process(*line.split(maxsplit=5)) for line in lines)
    return [process for process in processes if process.pid in ours and process.state != "Z"]


def _rules(program):
    return {line for line in as_root(program).splitlines() if line.startswith("-")}


def _mounts(lab):
    """Other tests mount in their temporary folders, and builds may in the cache."""
    mounts = {Path(line.split()[1]) for line in Path("/proc/self/mounts").read_text().splitlines()}
    others = {Path(tempfile.gettempdir()), CACHE}
    return {path for path in mounts if path.is_relative_to(lab.folder) or not others & set(path.parents)}


def snapshot(lab):
    """Needs `adopting_orphans`, and a lab whose name no other has. No test touches the machine's links or firewall."""
    processes = _descendants()
    return {
        "links": {link["ifname"] for link in json.loads(as_root("ip", "-json", "link"))},
        "namespaces": {namespace for one in processes for namespace in (one.network, one.mounts, one.pids)},
        "mounts": _mounts(lab),
        "firewall": _rules("iptables-save")
        | _rules("ip6tables-save")
        | {as_root("nft", "--stateless", "list", "ruleset")},
        "processes": {(one.pid, one.command) for one in processes},
        "folders": {str(path) for top in ("/run", "/var/lib") for path in Path(top).glob(f"devenv/{lab.name}-*")}
        | {str(path) for path in Path("/tmp").glob(f"devenv-{lab.name}-*")},
    }


def assert_none(lab, before, seconds=10):
    """The last processes get some seconds to end."""
    with contextlib.suppress(AssertionError):  # The comparison below says more.
        eventually(lambda: snapshot(lab) == before, seconds)
    after = snapshot(lab)
    differences = {subject: after[subject] ^ before[subject] for subject in after if after[subject] != before[subject]}
    assert not differences, differences
