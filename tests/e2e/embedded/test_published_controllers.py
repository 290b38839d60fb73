"""Every new user's way to the real controllers: images and release files under upstream's names, and no *_BINARY."""

import hashlib
import os
import tarfile

import pytest

from devenv.backends import machine
from devenv.config import trains
from devenv.model.controllers import ALL, BMO
from tests.support import metal3_controllers, upstream, widgets
from tests.support.labs import Lab, changed_steps, needs_shared, states
from tests.support.published_train import CHECKOUTS, CONTROLLERS, TRAIN, manifest_of
from tests.support.registry import registry
from tests.support.rig.fixtures import libraries_of
from tests.support.web import serving_folder
from tests.support.workload import machines

pytestmark = [needs_shared, pytest.mark.skipif(not metal3_controllers.FOLDER, reason=metal3_controllers.WHY_NOT)]


def push(folder, reference, programs, environment):
    """An image of these programs, by their paths in it, and of the libraries that they need."""
    with tarfile.open(layer := folder / "layer.tar", "w", dereference=True) as archive:
        libraries = {path: path for path in libraries_of(*programs.values())}
        for path, source in (programs | libraries).items():
            archive.add(source, path.lstrip("/"))
    widgets.crane("append", f"--new_layer={layer}", f"--new_tag={reference}", env=environment)
    widgets.crane("mutate", f"--entrypoint={next(iter(programs))}", reference, env=environment)


def publish(folder, host, name):
    pins, binaries, environment = trains.pins()[name], CONTROLLERS / "bin", os.environ | {"DOCKER_CONFIG": str(folder)}
    widgets.crane("auth", "login", host, "--username=user", "--password=password", env=environment)
    upstream.release(folder, lambda one: manifest_of(one, name), **{one.project: pins[one.project] for one in ALL})
    for project, checkout in CHECKOUTS.items():
        metadata = (CONTROLLERS / checkout / "metadata.yaml").read_bytes()
        upstream.put(folder, project, f"releases/download/{pins[project]}/metadata.yaml", metadata)
    clusterctl, path = (
        (binaries / "clusterctl").read_bytes(),
        f"releases/download/{pins['capi']}/clusterctl-linux-amd64",
    )
    upstream.put(folder, "capi", path, clusterctl)
    upstream.put(folder, "capi", f"{path}.sha256", hashlib.sha256(clusterctl).hexdigest())
    for one in ALL:
        programs = {"/baremetal-operator" if one is BMO else "/manager": binaries / one.name}
        programs |= {f"/plugins/{plugin.name}": plugin for plugin in binaries.glob("*.so") if one is BMO}
        owner = "cluster-api" if one.project == "capi" else "metal3-io"
        push(folder, f"{host}/{owner}/{one.image_name}:{pins[one.project]}", programs, environment)
    programs = {"/fkas": binaries / "fkas", "/reconciler": binaries / "fkas-reconciler"}
    push(folder, f"{host}/metal3-io/metal3-fkas:{pins['fkas']}", programs, environment)


def test_the_published_train_makes_a_cluster_and_pivots(tmp_path):
    host, public = f"127.0.0.1:{machine.free_port()}", tmp_path / "public"
    public.mkdir()
    with registry(public, int(host.rpartition(":")[2])), serving_folder(public) as server:
        publish(public, host, TRAIN)
        settings = {"CONTAINER_REGISTRY": host, "DEVENV_CAPI_REGISTRY": f"{host}/cluster-api"}
        settings |= {"DEVENV_RELEASES_URL": server.base, "DEVENV_CACHE_DIR": widgets.private_cache(tmp_path / "cache")}
        settings |= {"CAPM3RELEASEBRANCH": TRAIN if trains.newest() != TRAIN else None, "DEVENV_CONTROLLERS": None}
        with Lab(tmp_path, NODES_PLATFORM="fake", **settings) as lab:
            lab.environment["DOCKER_CONFIG"] = str(public)
            report = lab.up()
            assert (set(states(report).values()), report["warnings"]) == ({"available"}, [])
            assert [one["source"].split()[0] for one in report["controllers"]] == ["image"] * len(ALL)
            lab.run("provision", "cluster")
            before = machines(lab, "test1")
            assert [phase for phase, _ in before.values()] == ["Running"] * 2
            for verb, place in ("pivot", "second"), ("repivot", "bootstrap"):
                assert lab.json(verb)["management"]["place"] == place
                lab.run("verify", "--cluster")
            assert machines(lab, "test1") == before
            assert changed_steps(lab.up()) == set()
