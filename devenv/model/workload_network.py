"""A machine's addresses: the pools that they come from, and the network data that cloud-init applies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from devenv.model.hosts import Manifest
from devenv.model.lab import LabSpec
from devenv.model.networks import EXTERNAL, PROVISIONING, Address
from devenv.model.nodes import TRUNK

# Every real cluster but the first gets so many addresses of each pool, from the top down. IPAM gives out the lowest.
SHARE = 16
EVERYWHERE = {4: "0.0.0.0", 6: "::"}


@dataclass(frozen=True)
class Pool:
    """An IPPool. `subject` is the pool's part of the settings' names, such as `externalv4`."""

    subject: str
    short_name: str
    start: Address
    end: Address
    prefix: int
    gateway: Address | None = None
    owner: str = ""  # Only the first cluster's pools have metal3-dev-env's names.

    @property
    def name(self) -> str:
        return f"{self.owner}-{self.subject}-pool".removeprefix("-")

    def share(self, number: int) -> "Pool":
        """The part that a later cluster gets."""
        end = self.end - SHARE * (number - 1)
        return replace(self, start=end - (SHARE - 1), end=end)

    @property
    def size(self) -> int:
        return int(self.end) - int(self.start) + 1

    def spec(self, cluster: str) -> Manifest:
        return {
            "clusterName": cluster,
            "namePrefix": f"{cluster}-{self.short_name}",
            "pools": [{"start": str(self.start), "end": str(self.end)}],
            "prefix": self.prefix,
        } | ({"gateway": str(self.gateway)} if self.gateway else {})


def pools(lab: LabSpec) -> list[Pool]:
    def pool(subject: str, short_name: str, prefix: int, gateway: Address | None = None) -> Pool:
        start, end = (getattr(lab.settings, f"ipam_{subject}_pool_range_{side}") for side in ("start", "end"))
        return Pool(subject, short_name, start, end, prefix, gateway)

    return [pool(PROVISIONING, "prov", lab.settings.bare_metal_provisioner_cidr)] + [
        pool(f"{EXTERNAL}v{subnet.cidr.version}", f"bmv{subnet.cidr.version}", subnet.cidr.prefixlen, subnet.gateway)
        for subnet in lab.external_subnets
    ]


def node_pools(lab: LabSpec, ours: Sequence[Pool]) -> dict[str, str]:
    """The pools of a Node's own addresses, in the order of POD_CIDR's families, by their keys in the metadata."""
    external = {pool.start.version: pool for pool in ours if pool.gateway}
    ordered = (external[pods.version] for pods in lab.settings.pod_cidr if pods.version in external)
    return {f"{pool.subject}IP": pool.name for pool in ordered}


def shared_vlans(lab: LabSpec) -> list[int]:
    """The VLANs that every node's trunk carries, since one template serves all hosts."""
    return [vlan for vlan in lab.trunk_vlans if all(vlan in node.hardware.vm_trunk_vlans for node in lab.nodes)]


def usual_nic_names(lab: LabSpec) -> dict[str, str]:
    """The names that an inspection finds on VMs and fake nodes, by network, for the NICs that every node has."""
    networks = [network.name for network in lab.networks] + ([TRUNK] if shared_vlans(lab) else [])
    return {network: f"enp{position}s0" for position, network in enumerate(networks, 1)}


def network_data(lab: LabSpec, nics: Mapping[str, str], ours: Sequence[Pool]) -> Manifest:
    """Extra networks and the trunk's VLANs get a link and no address, so that there is one default route."""
    external_vlan = lab.settings.external_vlan_id
    vlans = [_vlan(nics[TRUNK], vlan) for vlan in shared_vlans(lab)]
    if external_vlan:
        vlans.append(_vlan(nics[PROVISIONING], external_vlan))
    external_link = vlans[-1]["id"] if external_vlan else nics[EXTERNAL]
    ethernets = [{"type": "phy", "id": nic, "macAddress": {"fromHostInterface": nic}} for nic in nics.values()]
    networks: dict[str, list[Manifest]] = {}
    for pool in ours:
        network: Manifest = {"id": pool.subject, "link": nics[PROVISIONING], "ipAddressFromIPPool": pool.name}
        if pool.gateway:
            route = {"network": EVERYWHERE[pool.start.version], "prefix": 0, "gateway": {"fromIPPool": pool.name}}
            network |= {"link": external_link, "routes": [route]}
        networks.setdefault(f"ipv{pool.start.version}", []).append(network)
    return {
        "links": {"ethernets": ethernets} | ({"vlans": vlans} if vlans else {}),
        "networks": networks,
        "services": {"dns": [str(pool.gateway) for pool in ours if pool.gateway]},
    }


def _vlan(nic: str, number: int) -> Manifest:
    return {"id": f"{nic}.{number}", "vlanID": number, "vlanLink": nic, "macAddress": {"fromHostInterface": nic}}
