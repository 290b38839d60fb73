"""The lab's bridges on the host, the host's own interfaces in them, and the switches of its VLANs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from ipaddress import IPv4Network, IPv6Network, ip_interface

from devenv.backends import host_links
from devenv.backends.services import Services
from devenv.components.network import links
from devenv.core import Check, Steps, kinds
from devenv.engine import Change, NotYetError, Step, Work
from devenv.errors import HostError, UsageError
from devenv.labs.host import removal
from devenv.labs.host.part import HostPart
from devenv.model.networks import EXTERNAL, PROVISIONING


@dataclass
class HostNetwork(HostPart):
    services: Services

    @property
    def plain_bridges(self) -> tuple[str, ...]:
        """Networks that have subnets, on which libvirt is nonetheless to run nothing."""
        return () if self.settings.manage_ext_bridge and self.lab.has_vms else (EXTERNAL,)

    @property
    def own_links(self) -> list[str]:
        """Those that neither the user nor libvirt makes."""
        return [name for name, link in self._wanted().items() if link["kind"] != "existing"]

    @property
    def subnets(self) -> list[IPv4Network | IPv6Network]:
        routed = (subnet.cidr for network in self.lab.networks for subnet in network.subnets)
        return [self.settings.bare_metal_provisioner_network, *routed]

    def steps(self) -> Iterator[Step]:
        yield Step(Steps.LINKS, "configure", self._links, (Steps.HOST_LOCK,))
        # Once more, now that libvirt's bridges are there to join.
        yield Step(Steps.BRIDGES, "configure", self._bridges, (Steps.LINKS,), after=(Steps.NETWORKS,))
        yield Step(Steps.VLANS, "configure", self._vlans, (Steps.BRIDGES, Steps.SUPERVISOR))

    def checks(self) -> Iterator[Check]:
        yield Check("the provisioning and external bridges are up", self._is_complete)

    def warnings(self) -> Iterator[str]:
        if not self.plain_bridges and not self.settings.manage_int_bridge:
            yield "MANAGE_INT_BRIDGE=n has no effect while MANAGE_EXT_BRIDGE=y, because libvirt makes that bridge"

    def validate(self) -> None:
        addresses = host_links.addresses_by_interface()
        for setting in "PRO_IF", "INT_IF", "EXT_IF":
            if (name := getattr(self.settings, setting.lower())) and name not in addresses:
                raise UsageError(f"{setting} is {name}, and this host has no such interface")
        for name, bridge in self._ports().items():
            if not self.ledger.owns(kinds.INTERFACE, name):
                self._refuse_to_take(name, bridge)
        self._require_unmanaged(addresses)
        list(self._links())

    def root_work(self) -> Work:
        return self._bridges()

    def has_processes(self) -> bool:
        return bool(links.vlan_links(self.lab))

    def _bridges(self) -> Iterator[Change]:
        ledger, ports = self.ledger, self._ports()
        for attached in ledger.owned(kinds.INTERFACE):
            if ports.get(attached.name) != attached.details["bridge"]:
                restore = partial(removal.undo, ledger, attached)
                yield Change("remove", f"interface {attached.name} from {attached.details['bridge']}", restore)
        yield from self._links()
        for name, bridge in ports.items():
            if (host_links.describe(name) or {}).get("master") != bridge:
                yield Change("update", f"interface {name} in {bridge}", partial(self._attach, name, bridge))

    def _wanted(self) -> links.Links:
        settings, wanted = self.settings, {}
        if settings.manage_pro_bridge:
            wanted = links.provisioning_links(self.lab, links.service_addresses(self.lab)[:1])
            # Ironic's address comes and goes with keepalived, so that it can move to another cluster.
            wanted[settings.bare_metal_provisioner_interface]["others"] = [str(ip_interface(self.lab.ironic_address))]
            if settings.enable_nated_provisioning_network:
                del wanted[PROVISIONING]
        if self.plain_bridges and settings.manage_int_bridge:
            attached = self.ledger.owned(kinds.INTERFACE)
            moved = [address for port in attached for address in port.details["before"]["addresses"]]
            wanted[EXTERNAL] = {"kind": "bridge", "addresses": links.external_gateways(self.lab), "others": moved}
        elif not self.plain_bridges:
            # On libvirt's bridge nothing could listen on the IPv6 gateway until the first VM has started.
            wanted[EXTERNAL] = {"kind": "existing", "usable": links.external_gateways(self.lab)}
        return wanted | links.vlan_links(self.lab)

    def ensure_without_ironic(self) -> Iterator[Change]:
        """A keepalived that had to be killed has left Ironic's address behind."""
        return self._links(with_ironic=False)

    def _links(self, *, with_ironic: bool = True) -> Iterator[Change]:
        wanted = self._wanted()
        if not with_ironic:
            wanted.get(self.settings.bare_metal_provisioner_interface, {}).pop("others", None)

        def mend() -> None:
            self.ledger.claim(kinds.LINKS, self.lab_id)
            host_links.converge(wanted, self.lab_id)

        if differences := host_links.differences(wanted, self.lab_id):
            is_new = all(action == "create" for action, _ in differences)
            yield Change("create" if is_new else "update", ", ".join(resource for _, resource in differences), mend)

    def _ports(self) -> dict[str, str]:
        named = (self.settings.pro_if, PROVISIONING), (self.settings.int_if, EXTERNAL)
        return {name: bridge for name, bridge in named if name}

    def _attach(self, name: str, bridge: str) -> None:
        now = kinds.AttachedInterface(bridge=bridge, before=host_links.describe(name) or {})
        self.ledger.claim(kinds.INTERFACE, name, now)
        host_links.attach(name, **(self.ledger.details(kinds.INTERFACE, name) or now))

    def _vlans(self) -> Work:
        return links.switches(self.lab, self.services, on_host_network=True)

    def _is_complete(self) -> None:
        for name in PROVISIONING, EXTERNAL:
            if not (host_links.describe(name) or {}).get("up"):
                raise NotYetError(f"there is no link {name}, or it is down")
        if left := [f"{change.action} {change.resource}" for change in self._bridges()]:
            raise NotYetError(f"still to do: {', '.join(left)}")

    def _refuse_to_take(self, name: str, bridge: str) -> None:
        state = host_links.describe(name) or {}
        if state["master"] not in (None, bridge):
            raise UsageError(f"{name} already belongs to {state['master']}, so it cannot join {bridge}")
        if any(route["dst_len"] == 0 for route in state["routes"]) and not self.settings.devenv_bridge_default_route:
            raise UsageError(
                f"{name} carries this host's default route; in the bridge {bridge} it could cut the host off, "
                "and the lab's DHCP server would answer its whole network",
                hint="Name another interface, or set DEVENV_BRIDGE_DEFAULT_ROUTE=true.",
            )

    def _require_unmanaged(self, addresses: dict[str, list[str]]) -> None:
        settings = self.settings
        needs: list[tuple[str, str, list[str]]] = []
        if not settings.manage_pro_bridge:
            needs.append(("MANAGE_PRO_BRIDGE", PROVISIONING, []))
            endpoint = settings.bare_metal_provisioner_interface
            needs.append(("MANAGE_PRO_BRIDGE", endpoint, links.service_addresses(self.lab)[:1]))
        if self.plain_bridges and not settings.manage_int_bridge:
            needs.append(("MANAGE_INT_BRIDGE", EXTERNAL, links.external_gateways(self.lab)))
        for setting, name, wanted in needs:
            if name not in addresses or not set(wanted) <= set(addresses[name]):
                link = " with the address ".join([name, *([" and ".join(wanted)] if wanted else [])])
                raise HostError(f"{setting}=n, but the host has no link {link}", hint=f"Make it, or unset {setting}.")
