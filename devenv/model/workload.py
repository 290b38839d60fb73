"""A workload cluster as Cluster API objects, under metal3-dev-env's names."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from devenv.model import workload_patience
from devenv.model.hosts import Manifest
from devenv.model.lab import LabSpec
from devenv.model.workload_dialects import Dialect
from devenv.model.workload_guest import guest_setup
from devenv.model.workload_network import Pool, network_data, node_pools

CLUSTER_LABEL = "cluster.x-k8s.io/cluster-name"
HOST_NAME_KEYS = ("name", "local-hostname", "local_hostname")


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int


@dataclass(frozen=True)
class DiskImage:
    """An image to deploy. `checksum` is the URL of a file that holds the checksum."""

    url: str
    checksum: str
    checksum_type: str
    format: str


@dataclass(frozen=True)
class Workload:
    """A workload cluster. `nics` has, for each network, the name that inspection found for its NIC."""

    lab: LabSpec
    namespace: str
    pools: Sequence[Pool]  # The first is the provisioning network's.
    image: DiskImage
    endpoint: Endpoint
    nics: Mapping[str, str]
    ssh_keys: list[str]
    labels: Mapping[str, str]

    def objects(self) -> list[Manifest]:
        """The cluster's objects, each after the objects that it refers to, so that no controller has to try twice."""
        name = self._name
        return [
            *(self._object("IPPool", pool.name, pool.spec(name)) for pool in self.pools),
            *self._machine_templates(f"{name}-controlplane"),
            *self._machine_templates(f"{name}-workers"),
            self._object("KubeadmConfigTemplate", f"{name}-workers", {"template": {"spec": self._worker_config()}}),
            self._object("Metal3Cluster", name, self._infrastructure()),
            self._object("KubeadmControlPlane", name, self._control_plane()),
            self._object("Cluster", name, self._cluster()),
            self._object("MachineDeployment", name, self._workers()),
        ]

    @property
    def _name(self) -> str:
        return self.lab.settings.cluster_name

    @cached_property
    def _dialect(self) -> Dialect:
        return Dialect(self.lab.settings.capi_version, self.lab.train.capm3_api)

    def _object(self, kind: str, name: str, spec: Manifest) -> Manifest:
        labels = {CLUSTER_LABEL: self._name, **self.labels}
        metadata = {"name": name, "namespace": self.namespace, "labels": labels}
        return {"apiVersion": self._dialect.api_version(kind), "kind": kind, "metadata": metadata, "spec": spec}

    def _cluster(self) -> Manifest:
        settings = self.lab.settings
        return {
            "clusterNetwork": {
                "apiServerPort": settings.cluster_apiendpoint_port,
                "pods": {"cidrBlocks": [*map(str, settings.pod_cidr)]},
                "services": {"cidrBlocks": [*map(str, settings.service_cidr)]},
            },
            "infrastructureRef": self._dialect.reference("Metal3Cluster", self._name),
            "controlPlaneRef": self._dialect.reference("KubeadmControlPlane", self._name),
        }

    def _infrastructure(self) -> Manifest:
        endpoint = {"host": self.endpoint.host, "port": self.endpoint.port}
        return {"controlPlaneEndpoint": endpoint, "cloudProviderEnabled": False}

    def _control_plane(self) -> Manifest:
        settings = self.lab.settings
        port, is_slow = {"bindPort": settings.cluster_apiendpoint_port}, self.lab.is_emulated
        return {
            "replicas": settings.control_plane_machine_count,
            "version": settings.kubernetes_version,
            **self._dialect.control_plane_machines(self._machine("controlplane"), settings.max_surge_value),
            "kubeadmConfigSpec": {
                **({"clusterConfiguration": workload_patience.of_the_cluster(self._dialect)} if is_slow else {}),
                "initConfiguration": self._registration(joins=False) | {"localAPIEndpoint": port},
                "joinConfiguration": self._registration() | {"controlPlane": {"localAPIEndpoint": dict(port)}},
                **guest_setup(self.lab, self.ssh_keys, is_control_plane=True),
            },
        }

    def _workers(self) -> Manifest:
        settings = self.lab.settings
        labels = {CLUSTER_LABEL: self._name, "nodepool": "nodepool-0"}
        machine = {
            "clusterName": self._name,
            "version": settings.kubernetes_version,
            "bootstrap": {"configRef": self._dialect.reference("KubeadmConfigTemplate", f"{self._name}-workers")},
            **self._machine("workers"),
        }
        return {
            "clusterName": self._name,
            "replicas": settings.worker_machine_count,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": dict(labels)}, "spec": machine},
        }

    def _worker_config(self) -> Manifest:
        setup = guest_setup(self.lab, self.ssh_keys, is_control_plane=False)
        return {"joinConfiguration": self._registration(), **setup}

    def _machine(self, role: str) -> Manifest:
        template = self._dialect.reference("Metal3MachineTemplate", f"{self._name}-{role}")
        return {"infrastructureRef": template, **self._dialect.drain_timeout(self.lab.settings.node_drain_timeout)}

    def _registration(self, *, joins: bool = True) -> Manifest:
        """How kubeadm registers a Node. cloud-init fills in the braces, and CAPM3 finds a host's Node by the label."""
        flags = {"node-labels": "metal3.io/uuid={{ ds.meta_data.uuid }}"}
        if addresses := [f"{{{{ ds.meta_data.{key} }}}}" for key in node_pools(self.lab, self.pools)]:
            flags["node-ip"] = ",".join(addresses)  # The kubelet would take the provisioning address.
        node = {"name": "{{ ds.meta_data.name }}", "kubeletExtraArgs": self._dialect.arguments(flags)}
        patience = workload_patience.of_a_machine(self._dialect, joins=joins) if self.lab.is_emulated else {}
        return {"nodeRegistration": node, **patience}

    def _machine_templates(self, name: str) -> Iterator[Manifest]:
        dialect, image, provisioning = self._dialect, self.image, self.pools[0].name
        metadata = {
            "objectNames": [{"key": key, "object": "machine"} for key in HOST_NAME_KEYS],
            **dialect.from_pool("ipAddresses", {"provisioningIP": provisioning, **node_pools(self.lab, self.pools)}),
            **dialect.from_pool("prefixes", {"provisioningCIDR": provisioning}),
        }
        networks = network_data(self.lab, self.nics, self.pools)
        data = {"clusterName": self._name, "metaData": metadata, "networkData": networks}
        yield self._object("Metal3DataTemplate", f"{name}-template", data)
        source = {"url": image.url, "checksum": image.checksum, "checksumType": image.checksum_type}
        machine = {"image": source | {dialect.image_format: image.format}, "dataTemplate": {"name": f"{name}-template"}}
        yield self._object("Metal3MachineTemplate", name, {"template": {"spec": machine}})
