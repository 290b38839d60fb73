"""Where a lab's files are. A file that metal3-dev-env also has keeps metal3-dev-env's name."""

from pathlib import Path


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.inventory = root / "ironic_nodes.json"
        self.host_manifests = root / "bmhs"
        self.all_host_manifests = root / "bmhosts_crs.yaml"
        self.certs = root / "certs"
        self.pool = root / "pool"
        self.logs = root / "logs"
        self.earlier_logs = self.logs / "earlier"  # From before the last `down`.
        self.ironic = root / "ironic"
        self.html = self.ironic / "html"
        self.images = self.html / "images"
        # Must exist before Ironic starts: if Ironic makes the folder for two nodes at once, one of them fails.
        self.virtual_media = self.html / "redfish"
        self.bmcs = root / "virtualbmc"
        self.services = root / "services"  # Holds a folder for each service's configuration and data.
        self.snapshots = root / "snapshots"
        self.layers = root / "layers"  # Both the disks in `pool` and the snapshots rest on these.
        self.kubeconfig = root / "kubeconfig"
        self.target_kubeconfig = self.services / "target-kubeconfig"  # Of a pivot's target that the lab has made.
        self.clouds = root / "clouds.yaml"

    def workload_kubeconfig(self, cluster: str) -> Path:
        return self.root / f"kubeconfig-{cluster}.yaml"

    def controller(self, name: str) -> Path:
        """The folder of a controller that runs as a process."""
        return self.services / "controllers" / name

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"
