"""`make check-pins`, against a registry and a web server on loopback."""

import hashlib
import os
import subprocess
import sys

from devenv.backends import machine
from devenv.config import trains
from maintenance import check_pins
from tests.support import upstream, widgets
from tests.support.labs import CACHE, CHECKOUT, inherited_environment
from tests.support.registry import registry
from tests.support.upstream import NEWEST, next_patch
from tests.support.web import serving_folder


def test_it_names_the_files_and_images_that_are_gone_and_the_releases_that_are_newer(tmp_path):
    for pins in trains.pins().values():
        upstream.release(tmp_path, **{name: pins[name] for name in upstream.REPOSITORIES if pins[name] != "main"})
    upstream.release(tmp_path, capm3="v1.15.0", bmo=next_patch(NEWEST["bmo"]))
    (tmp_path / upstream.REPOSITORIES["ipam"] / f"releases/download/{NEWEST['ipam']}/ipam-components.yaml").unlink()
    port = machine.free_port()
    host, login = f"127.0.0.1:{port}", {"DOCKER_CONFIG": str(tmp_path)}
    present = f"{host}/metal3-io/baremetal-operator:{NEWEST['bmo']}"
    with registry(tmp_path, port), serving_folder(tmp_path) as server:
        widgets.crane("auth", "login", host, "--username=user", "--password=password", env=os.environ | login)
        subprocess.run(["tar", "-cf", "layer.tar", "htpasswd"], cwd=tmp_path, check=True)
        widgets.crane("append", f"--new_layer={tmp_path}/layer.tar", f"--new_tag={present}", env=os.environ | login)
        settings = dict.fromkeys(["CONTAINER_REGISTRY", "DEVENV_CAPI_REGISTRY", "DOCKER_HUB_PROXY"], host)
        settings |= {"DEVENV_RELEASES_URL": server.base, "DEVENV_CACHE_DIR": str(CACHE), "HOME": str(tmp_path)}
        argv, environment = [sys.executable, "-m", "maintenance.check_pins", "trains"], inherited_environment()
        done = subprocess.run(argv, cwd=CHECKOUT, env=environment | settings | login, capture_output=True, text=True)
    lines = done.stdout.splitlines()
    assert done.returncode == 1, done.stderr
    assert [line for line in lines if line.startswith("newer")] == [
        f"newer  BMO {NEWEST['bmo']}: {next_patch(NEWEST['bmo'])}",
        f"newer  {trains.newest()}: CAPM3 v1.15.0",
    ]
    gone = {line.split()[1].removesuffix(":") for line in lines if line.startswith("gone")}
    assert [name.rpartition("download/")[2] for name in gone if "-components" in name] == [
        f"{NEWEST['ipam']}/ipam-components.yaml"
    ]
    assert present not in gone
    assert f"{host}/metal3-io/ip-address-manager:{NEWEST['ipam']}" in gone


def test_it_holds_a_file_to_its_checksum_and_a_repository_to_its_branch(tmp_path):
    (tmp_path / "tool").write_text("one")
    with serving_folder(tmp_path) as server:
        pins = [
            check_pins.checksum(f"{server.base}/tool", hashlib.sha256(text).hexdigest()) for text in (b"one", b"two")
        ]
        right, wrong = map(check_pins.verdict, pins)
    assert (right, wrong.partition(":")[0], "wrong checksum" in wrong) == ("", "gone   tool", True)
    assert check_pins.verdict(check_pins.ref(str(CHECKOUT), "HEAD")) == ""
    assert "has no branch or tag" in check_pins.verdict(check_pins.ref(str(CHECKOUT), "no-such-branch"))


def test_every_section_lists_pins():
    names = [name for section in check_pins.SECTIONS.values() for name, _ in section()]
    for expected in *trains.node_images(), "calico.yaml", "ipxe.git", "etcd-", "ironic.txt", "/vbmc":
        assert any(expected in name for name in names), expected
