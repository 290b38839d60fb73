"""Controllers from a release: images in a real registry that wants a login, and manifests on a web server."""

import contextlib
import functools
import os

import pytest

from devenv.backends import machine
from devenv.model.controllers import ALL
from tests.support import upstream, widgets
from tests.support.labs import changed_steps
from tests.support.registry import registry
from tests.support.web import serving_folder
from tests.support.widgets import crane

PINNED = upstream.NEWEST


@contextlib.contextmanager
def releases(folder):
    upstream.release(folder, widgets.manifest, **{one.project: PINNED[one.project] for one in ALL})
    with serving_folder(folder) as server:
        yield server.base


def publish(host, folder):
    """Returns the digest that all six images have."""
    as_publisher = functools.partial(crane, env=os.environ | {"DOCKER_CONFIG": str(folder / "publisher")})
    as_publisher("auth", "login", host, "--username=user", "--password=password")
    as_publisher("append", f"--new_layer={widgets.dynamic_layer(folder)}", f"--new_tag={host}/widget")
    as_publisher("mutate", "--entrypoint=/manager", f"{host}/widget")
    for controller in ALL:
        as_publisher("copy", f"{host}/widget", f"{host}/metal3-io/{controller.image_name}:{PINNED[controller.project]}")
    return as_publisher("digest", f"{host}/widget")


@pytest.fixture
def lab(tmp_path):
    cache = widgets.private_cache(tmp_path / "cache")
    with widgets.small_lab(tmp_path, DEVENV_CONTROLLERS=None, DEVENV_CACHE_DIR=cache) as lab:
        yield lab


def test_auto_goes_without_controllers_until_they_are_fetched(lab, tmp_path):
    report = lab.up()
    assert (report["ready"], report["controllers"]) == (True, [])
    assert any("out of reach" in warning and "devenv fetch" in warning for warning in lab.json("status")["warnings"])

    port = machine.free_port()
    host = f"127.0.0.1:{port}"
    with registry(tmp_path, port), releases(tmp_path / "releases") as url:
        digest = publish(host, tmp_path)
        lab.set(CONTAINER_REGISTRY=host, DEVENV_CAPI_REGISTRY=f"{host}/metal3-io", DEVENV_RELEASES_URL=url)
        assert "UNAUTHORIZED" in lab.run("fetch", status=1).stderr
        lab.environment["DOCKER_CONFIG"] = str(tmp_path / "publisher")
        lab.run("fetch")

    report = lab.up()
    assert (report["ready"], report["warnings"]) == (True, [])
    assert [entry["name"] for entry in report["controllers"]] == [controller.name for controller in ALL]
    assert all(entry["source"].endswith(f"@{digest}") for entry in report["controllers"])
    assert digest in lab.ledger.read_text()
    assert "plugin: loaded" in lab.run("logs", "bmo").stdout
    widgets.assert_webhooks_work(lab, "one", "capm3.test")
    assert changed_steps(lab.up()) == set()

    lab.set(DEVENV_RELEASES_URL=f"http://{widgets.CLOSED}")
    assert "DEVENV_RELEASES_URL" in lab.run("prepare", status=1).stderr, (
        "a lab that had controllers does not go without"
    )

    lab.set(DEVENV_RELEASES_URL=url)
    assert "keeps its versions, since newer ones cannot be sought" in lab.run("fetch", "--update").stderr
    lab.kubectl("delete", "widgets.capm3.test", "one")
    assert [entry["name"] for entry in lab.up("--controllers", "bmo")["controllers"]] == ["bmo"]
    assert lab.kubectl("get", "validatingwebhookconfigurations", "-o=name").stdout.endswith("/bmo\n")
    assert "capm3" not in lab.pids()


def test_asking_for_controllers_that_are_out_of_reach_fails(lab):
    assert widgets.CLOSED in lab.run("prepare", "--controllers", "bmo", status=1).stderr


def test_plan_and_env_need_no_network(lab):
    assert {"service bmo", "service capm3"} <= {change["resource"] for change in lab.json("plan")["changes"]}
    variables = lab.json("env")
    assert variables["CAPIRELEASE"] == PINNED["capi"]
    assert variables["BARE_METAL_OPERATOR_IMAGE"] == f"{widgets.CLOSED}/metal3-io/baremetal-operator:{PINNED['bmo']}"


def test_an_invented_series_resolves_and_plans(lab, tmp_path):
    tomorrow = {"capm3": "v1.15.2", "ipam": "v1.15.1", "capi": "v1.15.0", "bmo": "v0.15.3"}
    upstream.release(tmp_path / "releases", widgets.manifest, **tomorrow)
    with serving_folder(tmp_path / "releases") as server:
        lab.set(CAPM3RELEASEBRANCH="release-1.15", DEVENV_RELEASES_URL=server.base, DEVENV_CONTROLLERS="all")
        plan = lab.run("plan")
    assert "has not been tested with release-1.15" in plan.stderr
    assert all(f"{one.image_name}:{tomorrow[one.project]}" in plan.stdout for one in ALL)
    assert lab.json("env")["CAPIRELEASE"] == "v1.15.0"
