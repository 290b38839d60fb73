"""What a lab could leave behind on this machine."""

import contextlib
import json
import os
from pathlib import Path

import psutil

from tests.labs import as_root


def _rules(program):
    return {line for line in as_root(program).splitlines() if line.startswith("-")}


def _namespaces():
    return set(as_root("lsns", "--noheadings", "--raw", "--output", "NS,TYPE").splitlines())


def _processes(uid, folder):
    """Those that could be a lab's; the machine's own come and go."""
    found = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            line = " ".join(process.cmdline())
            suspect = str(folder) in line or "devenv.helper" in line or process.name() in ("libvirtd", "dnsmasq")
            if line and (suspect or process.uids().real == uid != os.getuid()):
                found.add((process.pid, line))
    return found


def snapshot(uid, folder):
    return {
        "links": {link["ifname"] for link in json.loads(as_root("ip", "-json", "link"))},
        "namespaces": _namespaces(),
        "mounts": set(Path("/proc/self/mounts").read_text().splitlines()),
        "firewall": _rules("iptables-save") | _rules("ip6tables-save") | {as_root("nft", "list", "ruleset")},
        "processes": _processes(uid, folder),
        "folders": {str(path) for top in ("/run", "/var/lib") for path in Path(top).glob("devenv/e2e-*")},
    }
