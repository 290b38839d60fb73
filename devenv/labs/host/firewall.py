"""Opening the host's firewall to the lab's own networks."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from devenv.backends import firewall
from devenv.backends.cache import fingerprint
from devenv.backends.firewall import Firewall, Opening
from devenv.core import Steps, kinds
from devenv.engine import Change, Step, Work
from devenv.labs.host import removal
from devenv.labs.host.ironic import database
from devenv.labs.host.network import HostNetwork
from devenv.labs.host.part import HostPart
from devenv.model.fake import AGENT_PORT
from devenv.model.lab import IPXE_TLS_PORT
from devenv.model.networks import PROVISIONING
from devenv.model.nodes import FIRST_IPMI_PORT, REDFISH_PORT

IMAGE_PORT, VIRTUAL_MEDIA_TLS_PORT = 80, 8083
DHCP_AND_TFTP = {4: ["67", "69"], 6: ["547", "69"]}
IPMI_PORTS_AT_A_TIME = 100  # So that adding a node seldom changes the rules.


@dataclass
class HostFirewall(HostPart):
    network: HostNetwork

    def packages(self) -> Iterator[str]:
        yield "firewall"

    def steps(self) -> Iterator[Step]:
        yield Step(Steps.FIREWALL, "configure", self.root_work, (Steps.HOST_LOCK,))

    def root_work(self) -> Work:
        ledger, rules = self.ledger, self._firewall().rules()
        name = f"{self.lab_id}-{fingerprint(json.dumps(rules))[:8]}"
        for old in ledger.owned(kinds.FIREWALL):
            if old.name != name:
                yield Change("remove", "firewall rules", partial(removal.undo, ledger, old))
        if not (name in firewall.in_place(self.lab_id) and ledger.owns(kinds.FIREWALL, name)):
            yield Change("create", "firewall rules", partial(self._add, name, rules))

    def _add(self, name: str, rules: dict[str, Any]) -> None:
        self.ledger.claim(kinds.FIREWALL, name, {"rules": rules})
        firewall.set_rules(name, rules, wanted=True)

    def _firewall(self) -> Firewall:
        settings, network = self.settings, self.settings.bare_metal_provisioner_network
        boot = [IMAGE_PORT, settings.http_port, settings.ironic_api_port, VIRTUAL_MEDIA_TLS_PORT, IPXE_TLS_PORT]
        if settings.ironic_use_mariadb and self.lab.ironic_is_a_pod:
            boot.append(database.PORT)
        # The bridge too answers ARP for the lab's addresses, so a node's packets may arrive on either.
        interfaces = dict.fromkeys([settings.bare_metal_provisioner_interface, PROVISIONING])
        openings = [Opening(name, network, list(map(str, boot)), DHCP_AND_TFTP[network.version]) for name in interfaces]
        ipmi_ports = (settings.num_nodes // IPMI_PORTS_AT_A_TIME + 1) * IPMI_PORTS_AT_A_TIME
        tcp = [str(settings.registry_port), str(REDFISH_PORT), *([] if self.lab.boots_agents else [str(AGENT_PORT)])]
        udp = [f"{FIRST_IPMI_PORT}:{FIRST_IPMI_PORT + ipmi_ports - 1}"]
        for served in self.lab.networks[:2]:
            openings += [Opening(served.name, subnet.cidr, tcp, udp) for subnet in served.subnets]
        bridges = (PROVISIONING, *self.network.plain_bridges)
        managed = [one for one in self.lab.networks if self.lab.has_vms and one.name not in self.network.plain_bridges]
        behind_nat = [(one.name, subnet.cidr) for one in managed for subnet in one.subnets]
        runtime = settings.container_runtime
        return Firewall(openings, bridges, runtime, settings.ext_if, behind_nat, self.network.own_links)
