"""What a lab needs of the host's firewall, as rules for iptables and for firewalld."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network
from typing import Any

from devenv.backends import privileged
from devenv.helper.firewall import in_place as in_place

Rule = dict[str, Any]

# Docker's bridges and podman's, whose names are not known before the cluster exists.
ENGINE_BRIDGES = {"docker": "br-+", "podman": "podman+"}


def set_rules(name: str, rules: dict[str, Any], *, wanted: bool) -> None:
    """Add or remove a named set of rules, as `Firewall.rules` gives them."""
    privileged.call("firewall", {"name": name, "wanted": wanted, "rules": rules}, timeout=600)


@dataclass(frozen=True)
class Opening:
    """The ports on which the host serves one of the lab's networks. A range of ports is `first:last`."""

    interface: str
    subnet: IPv4Network | IPv6Network
    tcp: Sequence[str]
    udp: Sequence[str]

    @property
    def family(self) -> str:
        return f"ipv{self.subnet.version}"


@dataclass(frozen=True)
class Firewall:
    """A lab's rules, which open nothing to the host's other networks. The lab's traffic may leave by `uplink`."""

    openings: Sequence[Opening]
    bridges: Sequence[str]
    runtime: str
    uplink: str | None = None
    behind_nat: Sequence[tuple[str, IPv4Network | IPv6Network]] = ()  # libvirt's bridges, with their subnets.
    own_links: Sequence[str] = ()  # Only their zone is saved, since `down` could not give others their old one back.

    def rules(self) -> dict[str, Any]:
        """The variables of playbooks/firewall.yml."""
        interfaces = list(dict.fromkeys([*self.bridges, *(opening.interface for opening in self.openings)]))
        return {
            "iptables_rules": list({repr(rule): rule for rule in (*self._input(), *self._forward())}.values()),
            "firewalld_rules": {"interface": interfaces, "rich-rule": list(dict.fromkeys(self._rich_rules()))},
            "own_interfaces": [name for name in interfaces if name in self.own_links],
        }

    def _input(self) -> Iterator[Rule]:
        for opening in self.openings:
            rule = {"family": opening.family, "chain": "INPUT", "in_interface": opening.interface}
            yield rule | {"protocol": "tcp", "ports": list(opening.tcp)}
            yield rule | {"protocol": "udp", "ports": list(opening.udp)}
            yield rule | {"in_interface": ENGINE_BRIDGES[self.runtime], "destination": str(opening.subnet)}
            if opening.subnet.version == 6:
                yield rule | {"protocol": "ipv6-icmp"}

    def _forward(self) -> Iterator[Rule]:
        for family in sorted({opening.family for opening in self.openings}):
            for bridge in self.bridges:
                yield {"family": family, "chain": "FORWARD", "in_interface": bridge, "out_interface": bridge}
        # Docker has iptables drop what is forwarded, whatever libvirt has allowed in a table of nftables.
        for bridge, network in self.behind_nat:
            rule = {"family": f"ipv{network.version}", "chain": "FORWARD"}
            yield rule | {"in_interface": bridge, "source": str(network)}
            yield rule | {"in_interface": bridge, "out_interface": bridge}
            yield rule | {"out_interface": bridge, "destination": str(network), "states": ["RELATED", "ESTABLISHED"]}
        for opening in self.openings if self.uplink else ():
            rule, subnet = {"family": opening.family, "chain": "FORWARD"}, str(opening.subnet)
            outward = rule | {"source": subnet, "out_interface": self.uplink}
            yield outward
            yield outward | {"table": "nat", "chain": "POSTROUTING", "jump": "MASQUERADE"}
            yield rule | {"in_interface": self.uplink, "destination": subnet, "states": ["RELATED", "ESTABLISHED"]}

    def _rich_rules(self) -> Iterator[str]:
        """libvirt's zone allows DHCP, DNS, TFTP and ICMP by itself, and the engines' zones allow everything."""
        for opening in self.openings:
            for protocol, ports in ("tcp", opening.tcp), ("udp", opening.udp):
                for port in ports:
                    target = f"destination address={opening.subnet} port port={port.replace(':', '-')}"
                    yield f"rule family={opening.family} {target} protocol={protocol} accept"
