"""A workload cluster that manages itself, after a pivot."""

from devenv.backends.kube import Kubernetes
from devenv.core import Context, Platform
from devenv.engine import NotYetError, Wait, Work, wait_for

SECONDS_TO_BOOT = 1800


def ensure_answering(context: Context, platform: Platform, kubernetes: Kubernetes) -> Work:
    """After a reboot its machines are off, and the BMO that would switch them on needs their API."""
    try:
        kubernetes.is_ready()
    except NotYetError:
        yield from platform.ensure_systems_on()
        fact = f"the API of the cluster {context.pivot['cluster']}"
        yield Wait(wait_for, fact, kubernetes.is_ready, timeout=SECONDS_TO_BOOT, interval=1)
