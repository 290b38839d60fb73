"""The state of a machine's network, engine and libvirt, without the counters and times that move on their own."""

import json
import re

VIRSH = ["virsh", "--connect=qemu:///system", "--quiet"]


def take(machine):
    def lines(*argv):
        return [" ".join(line.split()) for line in machine.run(argv).stdout.splitlines() if line.strip()]

    links = json.loads(machine.run(["ip", "-json", "address"]).stdout)
    engine = machine.engine
    found = {
        "links": [f"{link['ifname']} {link.get('master', '')}".strip() for link in links],
        "addresses": [
            f"{link['ifname']} {address['local']}/{address['prefixlen']}"
            for link in links
            for address in link["addr_info"]
            if address["scope"] != "link"
        ],
        "routes": [line.removesuffix(" linkdown") for line in lines("ip", "route")],
        "firewall": [
            f"{saver} {rule}" for saver in ("iptables", "ip6tables") for rule in _rules(lines(f"{saver}-save"))
        ],
        "containers": lines(engine, "ps", "--all", "--format={{.Names}} {{.ID}} {{.State}}"),
        "container networks": lines(engine, "network", "ls", "--format={{.Name}}"),
        "volumes": lines(engine, "volume", "ls", "--quiet"),
    }
    # podman puts a running container's age in its state.
    found["containers"] = [re.sub(r" (Up|Exited) .*", r" \1", line) for line in found["containers"]]
    if machine.path("/run/libvirt/libvirt-sock").exists():
        for subject, command in {"domains": "list", "networks": "net-list", "pools": "pool-list"}.items():
            found[f"libvirt {subject}"] = lines(*VIRSH, command, "--all")
    return {subject: sorted(items) for subject, items in found.items()}


def _rules(saved):
    """Rules, and the policies that are not the default. libvirt and podman keep their own chains once made."""
    table = ""
    for line in saved:
        if line.startswith("*"):
            table = line[1:]
        elif line.startswith("-A") and not re.search(r"-j (LIBVIRT_\w+|NETAVARK[-_][-A-Z_]+)$|^-A NETAVARK-HOST", line):
            yield f"{table} {line}"
        elif line.startswith(":") and " DROP " in line:
            yield f"{table} {line.partition(' [')[0]}"
