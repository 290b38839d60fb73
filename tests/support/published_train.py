"""Publishes a train in a machine, from upstream's manifests and the programs that the tester built.

$DEVENV_TEST_CONTROLLERS holds bin/, the checkouts, and manifests/cert-manager.yaml.
"""

import gzip
import hashlib
import os
from pathlib import Path

import pytest

from devenv.components.releases import contracts_in
from devenv.config import restore, trains
from devenv.model.controllers import ALL, BMO, IRSO
from devenv.model.trains import Train
from tests.support.labs import SHARED, needs_shared
from tests.support.rig import fixtures, public

CONTROLLERS = Path(os.environ.get("DEVENV_TEST_CONTROLLERS", "/nonexistent"))
CHECKOUTS = {"capi": "cluster-api", "capm3": "cluster-api-provider-metal3", "ipam": "ip-address-manager"}
METADATA = CONTROLLERS / CHECKOUTS["capm3"] / "metadata.yaml"
TRAIN = trains.name_of(max(contracts_in(METADATA.read_text()))) if METADATA.exists() else trains.newest()
SETTINGS = {
    "CAPM3RELEASEBRANCH": TRAIN,
    "DEVENV_RELEASES_URL": f"{public.FILES_URL}/releases",
    "DEVENV_CAPI_REGISTRY": f"{public.REGISTRY}/cluster-api",
}
NEEDS_CONTROLLERS = pytest.mark.skipif(
    not CONTROLLERS.is_dir(), reason="DEVENV_TEST_CONTROLLERS names no folder of built controllers"
)
MANIFESTS = {"capi": "capi-core", "cabpk": "capi-bootstrap", "kcp": "capi-control-plane"}


def needs_programs(test):
    """Marks a test that needs upstream's own programs."""
    return pytest.mark.matrix(needs_shared(NEEDS_CONTROLLERS(test)))


def manifest_of(controller, train):
    """Upstream's, of the newest patch of that train that ../shared has."""
    name, minor = MANIFESTS.get(controller.name, controller.name), int(train.rpartition(".")[2])
    (path,) = SHARED.glob(f"upstream/manifests{'' if minor == 13 else f'-1.{minor}'}/{name}-v*.yaml.gz")
    return gzip.decompress(path.read_bytes())


def publish(machine):
    train = Train(restore(fixtures.SETTINGS | SETTINGS, {}))

    def serve(url, content):
        (scratch := machine.state / "asset").write_bytes(content)
        machine.serve(url.removeprefix(f"{public.FILES_URL}/"), scratch)

    def publish_image(reference, program, entrypoint, **others):
        image = fixtures.controller_image(CONTROLLERS / "bin" / program, entrypoint, **others)
        machine.publish(reference.removeprefix(f"{public.REGISTRY}/"), image)

    for controller in (*ALL, IRSO):
        name, project = controller.name, controller.project
        serve(train.asset_url(project, controller.asset), manifest_of(controller, train.name))
        plugins = {f"plugins/{file.name}": file for file in CONTROLLERS.glob("bin/*.so") if controller is BMO}
        publish_image(
            train.image(controller), name, "/baremetal-operator" if controller is BMO else "/manager", **plugins
        )
    machine.publish(train.ironic_image.removeprefix(f"{public.REGISTRY}/"), fixtures.ironic_image())
    publish_image("metal3-io/metal3-fkas:latest", "fkas", "/fkas", reconciler=CONTROLLERS / "bin/fkas-reconciler")
    for project, checkout in CHECKOUTS.items():
        serve(train.asset_url(project, "metadata.yaml"), (CONTROLLERS / checkout / "metadata.yaml").read_bytes())

    serve(train.cert_manager_url, (CONTROLLERS / "manifests/cert-manager.yaml").read_bytes())
    for program in (f"cert-manager-{part}" for part in ("controller", "webhook", "cainjector")):
        publish_image(f"jetstack/{program}:{train.cert_manager}", program, f"/{program}")

    clusterctl, url = (CONTROLLERS / "bin/clusterctl").read_bytes(), train.asset_url("capi", "clusterctl-linux-amd64")
    serve(url, clusterctl)
    serve(f"{url}.sha256", hashlib.sha256(clusterctl).hexdigest().encode())
