"""What a lab could leave behind on this machine."""

import json
import os
from collections import namedtuple
from pathlib import Path

from tests.support.labs import as_root

Process = namedtuple("Process", "network mounts pids uid pid command")


def _rules(program):
    return {line for line in as_root(program).splitlines() if line.startswith("-")}


def _processes():
    """Without those in the host labs' test machines, which may run meanwhile and have host names of their own."""
    ours = str(Path("/proc/self/ns/uts").stat().st_ino)
    lines = as_root("ps", "-eww", "--no-headers", "-o", "utsns,netns,mntns,pidns,uid,pid,args").splitlines()
    return [Process(*fields[1:]) for line in lines if (fields := line.split(maxsplit=6))[0] == ours]


def _could_be_a_labs(process, uid, folder):
    """The machine's own processes come and go."""
    is_suspect = any(word in process.command for word in (str(folder), "devenv.helper", "libvirtd", "dnsmasq"))
    return is_suspect or int(process.uid) == uid != os.getuid()


def snapshot(uid, folder):
    processes = _processes()
    return {
        "links": {link["ifname"] for link in json.loads(as_root("ip", "-json", "link"))},
        "namespaces": {namespace for one in processes for namespace in (one.network, one.mounts, one.pids)},
        "mounts": set(Path("/proc/self/mounts").read_text().splitlines()),
        "firewall": _rules("iptables-save") | _rules("ip6tables-save") | {as_root("nft", "list", "ruleset")},
        "processes": {one for one in processes if _could_be_a_labs(one, uid, folder)},
        "folders": {str(path) for top in ("/run", "/var/lib") for path in Path(top).glob("devenv/e2e-*")},
    }
