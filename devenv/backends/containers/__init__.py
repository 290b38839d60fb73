"""Docker and podman, behind the one API that both serve."""

from devenv.backends.containers.description import Container, Mount, Port
from devenv.backends.containers.engine import Engine, connect
from devenv.backends.containers.images import Images
from devenv.backends.containers.lifecycle import Containers, Observed

__all__ = ["Container", "Containers", "Engine", "Images", "Mount", "Observed", "Port", "connect"]
