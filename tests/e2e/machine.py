"""What a lab could leave behind on this machine."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import psutil


def _as_root(*argv):
    prefix = [] if os.geteuid() == 0 else ["sudo"]
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    return subprocess.run([*prefix, *argv], env=environment, capture_output=True, text=True, check=True).stdout


def _rules(program):
    return {line for line in _as_root(program).splitlines() if line.startswith("-")}


def _namespaces():
    return set(_as_root("lsns", "--noheadings", "--raw", "--output", "NS,TYPE").splitlines())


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
        "links": {link["ifname"] for link in json.loads(_as_root("ip", "-json", "link"))},
        "namespaces": _namespaces(),
        "mounts": set(Path("/proc/self/mounts").read_text().splitlines()),
        "firewall": _rules("iptables-save") | _rules("ip6tables-save") | {_as_root("nft", "list", "ruleset")},
        "processes": _processes(uid, folder),
        "folders": {str(path) for top in ("/run", "/var/lib") for path in Path(top).glob("devenv/e2e-*")},
    }
