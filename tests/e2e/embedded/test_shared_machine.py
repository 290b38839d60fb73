"""One lab on a machine that it shares: with a small disk, other users, and a user whose umask lets anybody write."""

import contextlib
import os
import stat
import threading

import httpx
import pytest

from devenv.engine.logfiles import LIMIT_BYTES
from tests.support.labs import IPV6_ONLY, Lab, as_root, changed_steps, eventually

VERSION = {"X-OpenStack-Ironic-API-Version": "1.84"}


@contextlib.contextmanager
def umask(mask):
    before = os.umask(mask)
    try:
        yield
    finally:
        os.umask(before)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    disk = tmp_path_factory.mktemp("disk")
    as_root("mount", "-t", "tmpfs", "-o", f"size=600m,uid={os.getuid()}", "tmpfs", disk)
    try:
        with Lab(disk, "neighbour", NODES_PLATFORM="fake", NUM_NODES=1, NODE_0_BMC_DRIVER="redfish") as lab:
            with umask(0o000):
                lab.up()
            yield lab
    finally:
        as_root("umount", "--lazy", disk)


def writable_by_others(lab):
    modes = {path: path.lstat().st_mode for path in (lab.folder / ".local").rglob("*")}
    return {path for path, mode in modes.items() if mode & 0o022 and not stat.S_ISLNK(mode)}


def test_a_second_up_needs_no_room_for_what_the_first_made(lab):
    assert changed_steps(lab.up()) == set()


def test_nothing_is_open_to_others_and_up_closes_what_an_earlier_devenv_left_open(lab):
    assert writable_by_others(lab) == set()
    folders = ".", "certs", "ironic", "ironic/auth", "logs", "services/ironic", "services/ironic/bin"
    for name in *folders, "logs/devenv.log":
        (path := lab.working_dir / name).chmod(path.stat().st_mode | 0o022)
    assert changed_steps(lab.up()) == {"folder"}
    assert writable_by_others(lab) == set()


@pytest.mark.parametrize("mask", [0o000, 0o077], ids=oct)
def test_exec_keeps_the_users_umask(lab, mask):
    with umask(mask):
        assert int(lab.inside("sh", "-c", "umask"), 8) == mask


def assert_agent_endpoints_are_closed(lab):
    """The node has become available, so they do answer on the lab's network."""
    status, node = lab.json("status"), lab.ironic().get_node("node-0")
    assert status["ready"]
    mac = status["nodes"][0]["mac"]
    with httpx.Client(base_url=status["endpoints"]["ironic"], headers=VERSION, verify=False, trust_env=False) as client:
        lookups = ("/v1/lookup", "/v1/lookup/", "/v1/lookup.json", "/v1/%6cookup")
        answers = [client.get(path, params={"addresses": mac}) for path in lookups]
        answers.append(client.post(f"/v1/heartbeat/{node.id}", json={"callback_url": "https://node.invalid"}))
        inventory = {"interfaces": [{"mac_address": mac}]}
        answers.append(client.post("/v1/continue_inspection", json={"inventory": inventory}))
        assert client.get("/v1/").status_code == 200
    assert [answer.status_code for answer in answers] == [403] * 6
    assert "only on the lab's networks" in answers[0].text


def test_the_agents_endpoints_do_not_answer_on_the_forwarded_port(lab):
    assert_agent_endpoints_are_closed(lab)


@pytest.mark.matrix
def test_nor_do_they_over_ipv6_without_passwords_or_tuning(tmp_path):
    settings = {"IRONIC_BASIC_AUTH": "false", "DEVENV_CACHE_BMC_HASH": "false", **IPV6_ONLY}
    with Lab(tmp_path, "neighbour6", NODES_PLATFORM="fake", NUM_NODES=1, **settings) as lab:
        lab.up()
        assert_agent_endpoints_are_closed(lab)


def test_an_idle_labs_log_is_rotated_under_its_writer_and_its_follower(lab):
    log = lab.working_dir / "logs/image-server.log"
    with lab.start("logs", "image-server", "--follow", "--lines=1") as follower:
        (deadline := threading.Timer(300, follower.kill)).start()
        try:
            assert follower.stdout.readline()
            with log.open("a") as file:
                file.write(f"{'x' * LIMIT_BYTES}\nbefore\n")
            assert any(line == "before\n" for line in follower.stdout)
            eventually(lambda: log.stat().st_size < LIMIT_BYTES)
            lab.up()  # It asks the image server.
            assert '"HEAD /' in follower.stdout.readline()
        finally:
            deadline.cancel()
            follower.terminate()
    assert log.stat().st_size < LIMIT_BYTES
    assert "before" in lab.run("logs", "image-server", "--lines=50").stdout.splitlines()


def test_a_node_is_cleaned_after_a_step_on_its_bmc_has_failed(lab):
    """Ironic then forgets the token of an agent that knows of no failure. The inspection keeps fast track open."""
    ironic = lab.ironic()

    def move(verb, state, **options):
        ironic.set_node_provision_state("node-0", verb, **options)
        eventually(lambda: (node := ironic.get_node("node-0")).provision_state == state and not node.reservation, 120)

    move("manage", "manageable")
    move("inspect", "manageable")
    eventually(lambda: ironic.get_node("node-0").driver_internal_info.get("agent_url"))
    setting = {"settings": [{"name": "ProcTurboMode"}]}  # It lacks a value.
    move("clean", "clean failed", clean_steps=[{"interface": "bios", "step": "apply_configuration", "args": setting}])
    assert ironic.get_node("node-0").power_state == "power on"
    ironic.unset_node_maintenance("node-0")
    move("manage", "manageable")
    move("provide", "available")
