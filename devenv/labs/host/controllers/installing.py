"""Applying an operator's own manifest, in an order that its webhook's certificate allows."""

from collections.abc import Callable
from functools import partial

from devenv.backends.kube import Kubernetes, Object, namespace, patiently
from devenv.engine import Together, Wait, Work, wait_for
from devenv.model.controllers_manifest import Manifest

SECONDS_FOR_CERT_MANAGER = 900
WEBHOOK_STARTS = (404, *range(500, 600))  # What the API answers meanwhile.


def ensure_installed(
    kubernetes: Kubernetes, manifest: Manifest, more: list[Object], adapt: Callable[[Object], Object]
) -> Work:
    objects = [*more, *map(adapt, manifest.objects)]
    certificates = [item for item in objects if item["apiVersion"].startswith("cert-manager.io/")]
    last = [item for item in objects if item["kind"] == "Deployment"]
    first = manifest.of_kind("Namespace")
    # Not the manifest's own: Ironic's pod may share the namespace, and each step would undo the other's.
    yield from kubernetes.ensure_applied([namespace(manifest.namespace)])
    yield Together(kubernetes.ensure_applied(item for item in objects if item not in [*first, *certificates, *last]), 4)
    for change in kubernetes.ensure_applied(certificates):
        yield patiently(change, WEBHOOK_STARTS, SECONDS_FOR_CERT_MANAGER)
    # A pod that finds no certificate to mount is retried only after a growing pause.
    for certificate in manifest.of_kind("Certificate"):
        issued = partial(kubernetes.get, "v1", "Secret", certificate["spec"]["secretName"], manifest.namespace)
        yield Wait(wait_for, "the webhook's certificate", issued, timeout=300, interval=0.5)
    yield from kubernetes.ensure_applied(last)
