"""What is spelled differently in v1beta1 and v1beta2, of Cluster API and of CAPM3."""

from dataclasses import dataclass

from devenv.model.hosts import Manifest

CORE = "cluster.x-k8s.io"
INFRASTRUCTURE = f"infrastructure.{CORE}"
GROUPS = {
    "Cluster": CORE,
    "MachineDeployment": CORE,
    "KubeadmControlPlane": f"controlplane.{CORE}",
    "KubeadmConfigTemplate": f"bootstrap.{CORE}",
    "Metal3Cluster": INFRASTRUCTURE,
    "Metal3DataTemplate": INFRASTRUCTURE,
    "Metal3MachineTemplate": INFRASTRUCTURE,
}
IPAM = "ipam.metal3.io"
OLD = "v1beta1"


@dataclass(frozen=True)
class Dialect:
    capi: str
    capm3: str

    def api_version(self, kind: str) -> str:
        if kind == "IPPool":
            return f"{IPAM}/v1alpha1"
        return f"{GROUPS[kind]}/{self.capm3 if GROUPS[kind] == INFRASTRUCTURE else self.capi}"

    def reference(self, kind: str, name: str) -> Manifest:
        group = {"apiVersion": self.api_version(kind)} if self.capi == OLD else {"apiGroup": GROUPS[kind]}
        return group | {"kind": kind, "name": name}

    def arguments(self, flags: dict[str, str]) -> object:
        return flags if self.capi == OLD else [{"name": name, "value": value} for name, value in flags.items()]

    def drain_timeout(self, seconds: int) -> Manifest:
        if self.capi == OLD:
            return {"nodeDrainTimeout": f"{seconds}s"}
        return {"deletion": {"nodeDrainTimeoutSeconds": seconds}}

    def control_plane_machines(self, machine: Manifest, surge: int) -> Manifest:
        strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge}}
        if self.capi == OLD:
            return {"machineTemplate": machine, "rolloutStrategy": strategy}
        return {"machineTemplate": {"spec": machine}, "rollout": {"strategy": strategy}}

    @property
    def image_format(self) -> str:
        return "format" if self.capm3 == OLD else "diskFormat"

    def from_pool(self, what: str, pools: dict[str, str]) -> Manifest:
        """Metadata keys whose `ipAddresses` or `prefixes` come from the named pools."""
        entries = [{"key": key, "name": pool, "apiGroup": IPAM, "kind": "IPPool"} for key, pool in pools.items()]
        return {f"{what}FromIPPool" if self.capm3 == OLD else f"{what}FromPool": entries}
