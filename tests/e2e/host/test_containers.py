"""The engine backend, on real Docker and real podman."""

import dataclasses
import json
import sys
from pathlib import Path

import pytest

from devenv.backends.commands import CommandError
from devenv.backends.containers import Container, Containers, Images, Mount, Port, connect
from devenv.backends.containers.sockets import ADDRESS_VARIABLES
from devenv.engine import events, scope
from devenv.engine.logfiles import LIMIT_BYTES
from devenv.engine.waiting import wait_for
from devenv.errors import DevenvError, HostError, UsageError
from tests.support.rig import public
from tests.support.rig.fixtures import controller_image
from tests.support.rig.machine import ENGINES

BUSYBOX = f"{public.REGISTRY}/library/busybox"
REGISTRY = f"{public.REGISTRY}/library/registry:3.1.1"
SOCKETS = {"docker": "/run/docker.sock", "podman": "/run/podman/podman.sock"}
IDLE = Container("idle", BUSYBOX, command=("sh", "-c", "trap exit TERM; echo started; sleep 600 & wait"))


@pytest.fixture(scope="module", params=ENGINES)
def machine(request, start_machine):
    return start_machine(request.param, lab=False)


@pytest.fixture(scope="module")
def engine(machine):
    socket = machine.path(SOCKETS[machine.engine])
    engine = connect(machine.engine, {ADDRESS_VARIABLES[machine.engine]: f"unix://{socket}"})
    Images(engine).pull(BUSYBOX)
    return engine


@pytest.fixture
def containers(engine):
    containers = Containers(engine, "one")
    yield containers
    for name in containers.names():
        containers.remove(name)


def inside(machine, *argv):
    return machine.run([machine.engine, "exec", "idle", *argv]).stdout


def python_in(machine, code, **options):
    imports = "from pathlib import Path; from devenv.backends.containers import *"
    return machine.run([sys.executable, "-c", f"{imports}\n{code}"], **options)


def test_the_usual_socket_is_found(machine):
    found = python_in(machine, f"engine = connect({machine.engine!r}); print(engine.runtime, engine.rootless)")
    assert found.stdout.split() == [machine.engine, "False"]


def test_asking_for_the_other_engine_names_the_one_that_is_installed(machine):
    other = next(name for name in ENGINES if name != machine.engine)
    failed = python_in(machine, f"connect({other!r})", check=False)
    assert f"CONTAINER_RUNTIME is {other}, but only {machine.engine} is installed" in failed.stderr


def test_a_containers_log_is_bounded(containers):
    line = "x" * 999
    containers.create(Container("talker", BUSYBOX, command=("sh", "-c", f"yes {line} | head -n 35000; echo done")))
    containers.wait("talker", timeout=300)
    log = containers.logs("talker")
    assert len(log) < 2.1 * LIMIT_BYTES
    assert log.endswith("done\n")


def test_a_container_is_created_once_and_replaced_when_its_description_changes(machine, containers):
    creation = containers.change(IDLE)
    assert (creation.action, containers.names()) == ("create", [])
    creation.apply()
    first = containers.observe("idle")
    assert first.running
    assert containers.change(IDLE) is None

    edited = dataclasses.replace(IDLE, env={"WORD": "two words; $HOME"})
    containers.change(edited).apply()
    assert containers.observe("idle").id != first.id
    assert inside(machine, "sh", "-c", 'echo "$WORD"') == "two words; $HOME\n"
    assert containers.change(edited) is None

    containers.remove("idle")
    containers.remove("idle")
    assert containers.observe("idle") is None


def test_a_stopped_container_is_started_and_not_replaced(machine, containers):
    containers.create(IDLE)
    first = containers.observe("idle")
    machine.run([machine.engine, "stop", "idle"])
    containers.change(IDLE).apply()
    assert (containers.observe("idle").id, containers.running("idle")) == (first.id, True)


def test_a_container_is_replaced_when_its_tag_has_moved(engine, containers):
    images = Images(engine)
    described = dataclasses.replace(IDLE, image="localhost/moving:1", entrypoint=("env",))
    images.tag(BUSYBOX, described.image)
    containers.create(described)
    images.pull(REGISTRY)
    images.tag(REGISTRY, described.image)
    containers.change(described).apply()
    assert containers.observe("idle").image_id == images.id(REGISTRY)


def test_a_container_of_somebody_else_is_left_alone(machine, engine, containers):
    machine.run([machine.engine, "create", "--name=theirs", BUSYBOX])
    containers.create(IDLE)
    with pytest.raises(HostError, match="theirs exists and was not made by devenv"):
        containers.remove("theirs")
    with pytest.raises(HostError, match="idle exists and belongs to the lab one"):
        Containers(engine, "two").change(IDLE)
    assert containers.names() == ["idle"]
    machine.run([machine.engine, "rm", "theirs"])


def test_mounts_devices_and_the_hosts_network_reach_the_container(machine, containers):
    (folder := machine.state / "mounted").mkdir()
    (folder / "note").write_text("hello")
    mounts = (Mount(folder, "/writable"), Mount(folder / "note", "/note", read_only=True))
    containers.create(dataclasses.replace(IDLE, mounts=mounts, devices=("/dev/net/tun",), host_network=True))
    inside(machine, "sh", "-c", "test -c /dev/net/tun && cp /note /writable/copy")
    assert (folder / "copy").read_text() == "hello"
    assert public.ADDRESS in inside(machine, "ip", "address")
    with pytest.raises(CommandError, match="Read-only"):
        inside(machine, "touch", "/note")


def test_only_a_privileged_container_may_add_a_link(machine, containers):
    add_link = ["ip", "link", "add", "inner", "type", "bridge"]
    containers.create(IDLE)
    with pytest.raises(CommandError, match="not permitted"):
        inside(machine, *add_link)
    containers.replace(dataclasses.replace(IDLE, privileged=True))
    inside(machine, *add_link)


def test_a_bad_description_does_not_cost_the_running_container(containers):
    containers.create(IDLE)
    with pytest.raises(DevenvError, match="/no/such/file, which does not exist"):
        containers.replace(dataclasses.replace(IDLE, mounts=(Mount(Path("/no/such/file"), "/file"),)))
    with pytest.raises(DevenvError, match="localhost/absent, which is not here"):
        containers.replace(dataclasses.replace(IDLE, image="localhost/absent"))
    assert containers.running("idle")


def test_a_failed_job_is_quoted(containers):
    containers.create(Container("job", BUSYBOX, entrypoint=("sh", "-c"), command=("echo no luck >&2; exit 4",)))
    with pytest.raises(CommandError, match="status 4:\n  no luck"):
        containers.wait("job", timeout=60)


def test_an_image_is_mirrored_to_a_registry_on_loopback(machine, engine, containers):
    images = Images(engine)
    images.pull(REGISTRY)
    containers.create(Container("registry", REGISTRY, ports=(Port("127.0.0.1", 5000, 5000),)))
    answer = ["curl", "-sf", "-m", "5", "http://127.0.0.1:5000/v2/"]
    wait_for("the registry", lambda: machine.run(answer, check=False).returncode == 0, timeout=60)

    mirrored = "127.0.0.1:5000/localimages/busybox:1"
    images.tag(BUSYBOX, mirrored)
    digest = images.push(mirrored)
    kinds = "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"
    served = machine.run(
        [*answer[:-1], "-H", f"Accept: {kinds}", f"{answer[-1]}localimages/busybox/manifests/{digest}"]
    )
    assert json.loads(served.stdout)["config"]["digest"] == images.id(BUSYBOX)

    containers.remove("registry")
    assert machine.snapshot()["volumes"] == []
    with pytest.raises(DevenvError, match=r"could not push .*refused"):
        images.push(mirrored)


def test_a_pull_is_reported(machine, engine):
    reference = machine.publish("tools/curl:1", controller_image("/usr/bin/curl"))
    seen = []
    token = scope.CURRENT.set(scope.Scope(listener=seen.append))
    try:
        Images(engine).pull(reference)
    finally:
        scope.CURRENT.reset(token)
    assert events.Activity("", f"pulling {reference}") in seen
    transfers = [event for event in seen if isinstance(event, events.Transfer)]
    assert transfers[-1].done == transfers[-1].total > 0 if transfers else machine.engine == "podman"


def test_an_image_that_is_not_published_is_named(engine):
    with pytest.raises(DevenvError, match=r"could not pull \S+/absent:1: .*(unknown|not found)"):
        Images(engine).pull(f"{public.REGISTRY}/absent:1")


def test_a_folders_own_dockerfile_is_built(machine, engine, containers):
    """With a mount, as in ironic-image's."""
    (folder := machine.state / "context").mkdir()
    with pytest.raises(UsageError, match="has no Dockerfile"):
        Images(engine).build(folder, "localhost/built:1")
    write = 'RUN --mount=type=cache,target=/cache echo "$WORD" >/word'
    (folder / "Dockerfile").write_text(f'FROM {BUSYBOX}\nARG WORD\n{write}\nCMD ["cat", "/word"]\n')
    build = f"build(Path({str(folder)!r}), 'localhost/built:1', arguments={{'WORD': 'built here'}})"
    python_in(machine, f"Images(connect({machine.engine!r})).{build}")
    containers.create(Container("built", "localhost/built:1"))
    containers.wait("built", timeout=60)
    assert containers.logs("built") == "built here\n"


def test_rootless_podman_is_told_apart_and_refused_by_name(machine):
    if machine.engine != "podman":
        pytest.skip("the rig has no rootless Docker")
    machine.run(["useradd", "--system", "--create-home", "--home-dir=/tmp/user", "user"])
    as_user = ["setpriv", "--reuid=user", "--regid=user", "--clear-groups", "env", "-C/", "HOME=/tmp/user", "USER=user"]
    socket = "/tmp/user/podman.sock"
    service = ["podman", "--storage-driver=vfs", "system", "service", "--time=0", f"unix://{socket}"]
    machine.start_service("rootless", [*as_user, *service], ready=["test", "-S", socket])
    engine = connect("docker", {"DOCKER_HOST": f"unix://{machine.path(socket)}"})
    with pytest.raises(HostError, match=r"Ironic needs a rootful engine, and the podman at .* is rootless"):
        engine.require_rootful("Ironic")
