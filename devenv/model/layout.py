"""Where a lab's files are. Names that upstream has are upstream's."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def inventory(self) -> Path:
        return self.root / "ironic_nodes.json"

    @property
    def host_manifests(self) -> Path:
        return self.root / "bmhs"

    @property
    def all_host_manifests(self) -> Path:
        return self.root / "bmhosts_crs.yaml"

    @property
    def certs(self) -> Path:
        return self.root / "certs"

    @property
    def pool(self) -> Path:
        return self.root / "pool"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def ironic(self) -> Path:
        return self.root / "ironic"

    @property
    def html(self) -> Path:
        return self.ironic / "html"

    @property
    def images(self) -> Path:
        return self.html / "images"

    @property
    def virtual_media(self) -> Path:
        """Must exist before Ironic starts: of two nodes for which it makes the folder at once, one fails."""
        return self.html / "redfish"

    @property
    def bmcs(self) -> Path:
        return self.root / "virtualbmc"

    @property
    def services(self) -> Path:
        """A folder for each service's configuration and data."""
        return self.root / "services"

    @property
    def kubeconfig(self) -> Path:
        return self.root / "kubeconfig"

    @property
    def clouds(self) -> Path:
        return self.root / "clouds.yaml"

    def controller(self, name: str) -> Path:
        """The folder of a controller that runs as a process."""
        return self.services / "controllers" / name

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"
