"""The lab's bridges on the host, the host's own interfaces in them, and the switches of its VLANs."""

from collections.abc import Iterator
from functools import partial
from ipaddress import IPv4Network, IPv6Network, ip_interface

from devenv.backends import privileged
from devenv.engine.steps import Change, Step, Work
from devenv.engine.waiting import NotYetError
from devenv.errors import HostError, UsageError
from devenv.helper import interfaces
from devenv.helper.links import converge
from devenv.model.networks import EXTERNAL, PROVISIONING
from devenv.phases import links
from devenv.phases.host import resources
from devenv.phases.host.part import HostPart
from devenv.phases.site import Check


class HostNetwork(HostPart):
    @property
    def plain_bridges(self) -> tuple[str, ...]:
        """Networks that have subnets, on which libvirt is nonetheless to run nothing."""
        return () if self.settings.manage_ext_bridge and self.lab.has_vms else (EXTERNAL,)

    @property
    def subnets(self) -> list[IPv4Network | IPv6Network]:
        routed = (subnet.cidr for network in self.lab.networks for subnet in network.subnets)
        return [self.settings.bare_metal_provisioner_network, *routed]

    def steps(self) -> Iterator[Step]:
        yield Step("links", "configure", self._links, ("machine",))
        # Once more, now that libvirt's bridges are there to join.
        yield Step("bridges", "configure", self._bridges, ("links", "networks"))
        yield Step("vlans", "configure", self._vlans, ("bridges", "supervisor"))

    def checks(self) -> Iterator[Check]:
        yield Check("the provisioning and external bridges are up", self._is_complete)

    def warnings(self) -> Iterator[str]:
        if not self.plain_bridges and not self.settings.manage_int_bridge:
            yield "MANAGE_INT_BRIDGE=n has no effect while MANAGE_EXT_BRIDGE=y, because libvirt makes that bridge"

    def refuse(self) -> None:
        addresses = interfaces.addresses_by_interface()
        for setting in "PRO_IF", "INT_IF", "EXT_IF":
            if (name := getattr(self.settings, setting.lower())) and name not in addresses:
                raise UsageError(f"{setting} is {name}, and this host has no such interface")
        for name, bridge in self._ports().items():
            if not self.site.ledger.owns(resources.INTERFACE, name):
                self._refuse_to_take(name, bridge)
        self._require_unmanaged(addresses)
        list(self._links())

    def root_work(self) -> Work:
        return self._bridges()

    def has_processes(self) -> bool:
        return bool(links.vlan_links(self.lab))

    def _bridges(self) -> Iterator[Change]:
        ledger, ports = self.site.ledger, self._ports()
        for lent in resources.owned(ledger, resources.INTERFACE):
            if ports.get(lent.name) != lent.details["bridge"]:
                give_back = partial(resources.undo, ledger, lent)
                yield Change("remove", f"interface {lent.name} from {lent.details['bridge']}", give_back)
        yield from self._links()
        for name, bridge in ports.items():
            if (interfaces.describe(name) or {}).get("master") != bridge:
                yield Change("update", f"interface {name} in {bridge}", partial(self._lend, name, bridge))

    def _wanted(self) -> links.Links:
        settings, wanted = self.settings, {}
        if settings.manage_pro_bridge:
            wanted = links.provisioning_links(self.lab, links.service_addresses(self.lab)[:1])
            # Ironic's address comes and goes with keepalived, so that it can move to another cluster.
            wanted[settings.bare_metal_provisioner_interface]["others"] = [str(ip_interface(self.lab.ironic_address))]
            if settings.enable_nated_provisioning_network:
                del wanted[PROVISIONING]
        if self.plain_bridges and settings.manage_int_bridge:
            lent = resources.owned(self.site.ledger, resources.INTERFACE)
            moved = [address for port in lent for address in port.details["before"]["addresses"]]
            wanted[EXTERNAL] = {"kind": "bridge", "addresses": links.external_gateways(self.lab), "others": moved}
        elif not self.plain_bridges:
            # On libvirt's bridge nothing could listen on the IPv6 gateway until the first VM has started.
            wanted[EXTERNAL] = {"kind": "existing", "usable": links.external_gateways(self.lab)}
        return wanted | links.vlan_links(self.lab)

    def _links(self) -> Iterator[Change]:
        wanted, label = self._wanted(), self.site.label

        def mend() -> None:
            self.site.ledger.claim(resources.LINKS, label)
            privileged.helper.call("links", {"links": wanted, "label": label, "dry_run": False})

        if differences := converge(wanted, label, dry_run=True):
            is_new = all(action == "create" for action, _ in differences)
            yield Change("create" if is_new else "update", ", ".join(resource for _, resource in differences), mend)

    def _ports(self) -> dict[str, str]:
        named = (self.settings.pro_if, PROVISIONING), (self.settings.int_if, EXTERNAL)
        return {name: bridge for name, bridge in named if name}

    def _lend(self, name: str, bridge: str) -> None:
        ledger = self.site.ledger
        ledger.claim(resources.INTERFACE, name, bridge=bridge, before=interfaces.describe(name))
        (lent,) = (port for port in resources.owned(ledger, resources.INTERFACE) if port.name == name)
        privileged.helper.call("interfaces", {"name": name, "lend": True, **lent.details})

    def _vlans(self) -> Work:
        return links.switches(self.lab, self.site.services, on_host_network=True)

    def _is_complete(self) -> None:
        for name in PROVISIONING, EXTERNAL:
            if not (interfaces.describe(name) or {}).get("up"):
                raise NotYetError(f"there is no link {name}, or it is down")
        if left := [f"{change.action} {change.resource}" for change in self._bridges()]:
            raise NotYetError(f"still to do: {', '.join(left)}")

    def _refuse_to_take(self, name: str, bridge: str) -> None:
        state = interfaces.describe(name) or {}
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
