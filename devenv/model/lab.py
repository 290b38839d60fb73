"""The lab that a set of settings describes."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from devenv.config import Settings
from devenv.config.features import HOST_LAB, IRONIC_POD
from devenv.config.servers import UNKNOWN_HOSTS
from devenv.config.values import url_host
from devenv.errors import UsageError
from devenv.model.controllers import BY_CHOICE, Controller
from devenv.model.layout import Layout
from devenv.model.networks import EXTERNAL, Address, Network, Subnet, networks
from devenv.model.nodes import FIRST_IPMI_PORT, REDFISH_PORT, TRUNK, Bmc, Nic, Node, Server, stable_mac, stable_uuid
from devenv.model.trains import Train

Agent = Literal["small", "upstream"]
IPXE_TLS_PORT = 8084
DEFAULT_MEMORY_MIB = {"small": 1024, "upstream": 4096}


@dataclass(frozen=True)
class LabSpec:
    """`agent` and `domain_type` are settings whose defaults depend on the machine, so they come in decided."""

    settings: Settings
    agent: Agent
    domain_type: Literal["kvm", "qemu"]
    origin: str = ""  # The name of the lab that this one was copied from.
    is_pivoted: bool = False
    target_interface: str = ""  # The provisioning NIC of the nodes of a pivot's target, if it has a name of its own.

    @property
    def seed(self) -> str:
        """What the nodes' UUIDs and MAC addresses derive from."""
        return self.origin or self.name

    @property
    def name(self) -> str:
        return self.settings.devenv_lab

    @property
    def has_vms(self) -> bool:
        return self.settings.nodes_platform == "libvirt"

    @property
    def boots_agents(self) -> bool:
        return self.settings.nodes_platform != "fake"

    @property
    def controllers(self) -> tuple[Controller, ...]:
        """The controllers to run. `auto` means all, although an embedded lab goes without any that it cannot get."""
        return BY_CHOICE[self.settings.devenv_controllers]

    @property
    def needs_cert_manager(self) -> bool:
        return bool(self.controllers) or self.settings.use_irso

    @property
    def is_emulated(self) -> bool:
        return self.has_vms and self.domain_type == "qemu"

    @property
    def ironic_is_a_pod(self) -> bool:
        return IRONIC_POD.in_use(self.settings) or (self.is_pivoted and HOST_LAB.in_use(self.settings))

    @property
    def ironic_interface(self) -> str:
        """The interface that has Ironic's address, wherever Ironic runs."""
        return self.target_interface or self.settings.bare_metal_provisioner_interface

    @cached_property
    def train(self) -> Train:
        return Train(self.settings)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.settings.working_dir)

    @cached_property
    def networks(self) -> tuple[Network, ...]:
        return networks(self.settings)

    @property
    def external_subnets(self) -> tuple[Subnet, ...]:
        return next(network.subnets for network in self.networks if network.name == EXTERNAL)

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        if self.settings.nodes_platform == "baremetal":
            return tuple(Server.listed(self.settings, index) for index in range(len(self.settings.servers)))
        return tuple(self._node(index) for index in range(self.settings.num_nodes))

    @cached_property
    def registered_nodes(self) -> tuple[Node, ...]:
        skips = self.settings.skip_apply_bmh
        return tuple(node for node in self.nodes if not self._own(node.index).get("skip_apply_bmh", skips))

    @property
    def namespaces(self) -> list[str]:
        """The lab's own namespace, and those of its hosts."""
        return list(dict.fromkeys([self.settings.namespace, *(node.namespace for node in self.nodes)]))

    @cached_property
    def bmc_host(self) -> Address:
        """The lab's own address on the first network that has a gateway."""
        return next(subnet.gateway for network in self.networks for subnet in network.subnets)

    @property
    def trunk_vlans(self) -> list[int]:
        return sorted({vlan for node in self.nodes for vlan in node.hardware.vm_trunk_vlans})

    @property
    def ironic_address(self) -> Address:
        return self.settings.cluster_bare_metal_provisioner_ip

    @property
    def ironic_scheme(self) -> str:
        return "https" if self.settings.ironic_tls_setup else "http"

    @property
    def ironic_origin(self) -> str:
        return f"{self.ironic_scheme}://{url_host(self.ironic_address)}:{self.settings.ironic_api_port}"

    @property
    def boot_server(self) -> str:
        return f"http://{url_host(self.ironic_address)}:{self.settings.http_port}"

    @property
    def tls_boot_server(self) -> str:
        return f"https://{url_host(self.ironic_address)}:{IPXE_TLS_PORT}"

    @property
    def dhcp_hosts(self) -> list[str]:
        given = [host.strip() for host in self.settings.dhcp_hosts.split(";") if host.strip()]
        macs = (node.mac for node in self.nodes if isinstance(node, Server))
        if self.settings.devenv_suite == "bmo" and self.has_vms:  # The suite logs in to agents and to a live ISO.
            given += [f"{node.mac},{url_host(self.listed_address(node))}" for node in self.nodes]
        return given + [mac for mac in macs if mac not in self.settings.dhcp_hosts.lower()]

    def listed_address(self, node: Node) -> Address:
        """Where BMO's suite finds the node's first NIC. These count down from the network's end, clear of the pools."""
        return self.settings.bare_metal_provisioner_network.broadcast_address - 1 - node.index

    @property
    def dhcp_ignore(self) -> str:
        """dnsmasq's dhcp-ignore. Real servers may share their network, so there unknown hosts are ignored."""
        return UNKNOWN_HOSTS if self.settings.nodes_platform == "baremetal" else self.settings.dhcp_ignore

    @property
    def image_server(self) -> str:
        return f"http://{url_host(self.settings.bare_metal_provisioner_ip)}"

    def node(self, name: str) -> Node:
        """Find a node by the name of its host or its domain, or by its number."""
        for node in self.nodes:
            if name in (node.name, node.domain, str(node.index)):
                return node
        known = f"Its nodes are {self.nodes[0].name} to {self.nodes[-1].name}." if self.nodes else "It has no nodes."
        raise UsageError(f"lab {self.name} has no node {name}", hint=known)

    def has_nic_rom(self, node: Node) -> bool:
        """QEMU's NIC ROM is an iPXE, and would displace the built iPXE. Only UEFI with virtio can boot without it."""
        return not (self.settings.build_ipxe and node.is_uefi and node.hardware.vm_nic_model == "virtio")

    def revision(self, node: Node) -> str:
        """A digest that changes when the node needs a new inspection. A change of VLANs concerns only the switch."""
        hardware = node.hardware
        parts = (
            (node.bmc, node.nics, node.disks, node.memory_mib, hardware.target_node_vcpus, hardware.boot_mode),
            (hardware.vm_nic_model, hardware.vm_scsi_model, hardware.vm_tpm_emulator),
            (hardware.vm_rng, hardware.vm_guest_agent, self.networks, self.ironic_origin),
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def _node(self, index: int) -> Node:
        hardware = self.settings.hardware(index)
        uuid = stable_uuid(self.seed, f"node_{index}")
        names = [network.name for network in self.networks] + ([TRUNK] if hardware.vm_trunk_vlans else [])
        nics = [Nic(name, stable_mac(self.seed, index, position)) for position, name in enumerate(names)]
        if hardware.mac:
            nics[0] = Nic(nics[0].network, hardware.mac)
        is_ipmi = hardware.bmc_driver == "ipmi"
        port, path = (FIRST_IPMI_PORT + index, "") if is_ipmi else (REDFISH_PORT, f"/redfish/v1/Systems/{uuid}")
        bmc = Bmc(hardware.bmc_driver, self.bmc_host, port, path, hardware.bmc_username, hardware.bmc_password)
        memory_mib = hardware.target_node_memory or DEFAULT_MEMORY_MIB[self.agent]
        own = self._own(index)
        of_its_host = {
            "namespace": own.get("namespace", self.settings.namespace),
            "labels": own.get("labels", ()),
            "is_spare": own.get("skip_apply_bmh", False),
        }
        return Node(index, uuid, bmc, tuple(nics), hardware, memory_mib, **of_its_host)

    def _own(self, index: int) -> Mapping[str, Any]:
        return {} if self.settings.nodes_platform == "baremetal" else self.settings.node_overrides.get(index, {})
