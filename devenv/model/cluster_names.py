"""What a workload cluster is called: in Kubernetes, in the lab's files and on the command line."""

from typing import NamedTuple

from devenv.config import Settings
from devenv.model.hosts import Manifest


class ClusterName(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @classmethod
    def parse(cls, text: str) -> "ClusterName":
        return cls(*text.split("/"))

    @classmethod
    def of(cls, cluster: Manifest) -> "ClusterName":
        return cls(cluster["metadata"]["namespace"], cluster["metadata"]["name"])

    def stem(self, settings: Settings) -> str:
        """For the names of files. Neither part can hold a dot."""
        return self.name if self.namespace == settings.namespace else f"{self.namespace}.{self.name}"

    def command(self, verb: str, settings: Settings) -> str:
        """`provision` or `deprovision`, for this cluster."""
        place = "" if self.namespace == settings.namespace else f" --namespace {self.namespace}"
        return f"devenv {verb} cluster {self.name}{place}"
