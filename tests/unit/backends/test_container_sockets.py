import grp
import hashlib
import json
import os
import pwd

import pytest

from devenv.backends.containers import connect, sockets
from devenv.backends.containers.images import split_reference
from devenv.errors import HostError


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(sockets, "ROOTFUL", {name: tmp_path / f"root-{name}.sock" for name in sockets.ROOTFUL})
    return tmp_path


def present(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


def use_context(home, name, address):
    present(home / ".docker/config.json").write_text(json.dumps({"currentContext": name}))
    meta = present(home / ".docker/contexts/meta" / hashlib.sha256(name.encode()).hexdigest() / "meta.json")
    meta.write_text(json.dumps({"Endpoints": {"docker": {"Host": address}}}))


def test_docker_host_beats_the_context_which_beats_the_usual_places(home):
    environ = {"HOME": str(home), "XDG_RUNTIME_DIR": str(home / "run")}
    assert present(home / "run/docker.sock") == sockets.find_socket("docker", environ)
    assert present(home / "root-docker.sock") == sockets.find_socket("docker", environ)
    use_context(home, "work", f"unix://{home}/work.sock")
    assert present(home / "work.sock") == sockets.find_socket("docker", environ)
    assert present(home / "own") == sockets.find_socket("docker", environ | {"DOCKER_HOST": f"unix://{home}/own"})


@pytest.mark.parametrize(("user_id", "expected"), [(0, "root-podman.sock"), (1000, "run/podman/podman.sock")])
def test_podman_is_rootless_for_everyone_but_root(home, monkeypatch, user_id, expected):
    present(home / "root-podman.sock")
    present(home / "run/podman/podman.sock")
    monkeypatch.setattr(os, "geteuid", lambda: user_id)
    assert sockets.find_socket("podman", {"XDG_RUNTIME_DIR": str(home / "run")}) == home / expected


@pytest.mark.parametrize(
    ("environ", "message"),
    [
        ({"DOCKER_HOST": "ssh://far.invalid"}, "DOCKER_HOST points to ssh://far.invalid"),
        ({"DOCKER_CONTEXT": "gone"}, "context 'gone' does not exist"),
    ],
)
def test_an_engine_that_cannot_serve_is_refused(home, environ, message):
    with pytest.raises(HostError, match=message):
        sockets.find_socket("docker", {"HOME": str(home), **environ})


def test_a_socket_that_nobody_answers_says_how_to_start_the_engine(home):
    with pytest.raises(HostError, match="docker does not answer") as failure:
        connect("docker", {"DOCKER_HOST": f"unix://{present(home / 'stale')}"})
    assert "systemctl start docker.socket" in failure.value.hint


@pytest.mark.parametrize(("member", "hint"), [(True, "newgrp docker"), (False, "usermod -aG docker")])
def test_a_missing_group_is_told_from_a_login_that_predates_it(home, monkeypatch, member, hint):
    present(home / "root-docker.sock")
    members = [pwd.getpwuid(os.geteuid()).pw_name] if member else []
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    monkeypatch.setattr(grp, "getgrgid", lambda gid: grp.struct_group(("docker", "x", 54321, members)))
    with pytest.raises(HostError, match="may not use docker's socket") as failure:
        sockets.find_socket("docker", {"HOME": str(home)})
    assert hint in failure.value.hint


@pytest.mark.parametrize(
    ("reference", "parts"),
    [
        ("vbmc", ("vbmc", "latest")),
        ("host:5000/a/b", ("host:5000/a/b", "latest")),
        ("[fd55::1]:5000/a:1.2", ("[fd55::1]:5000/a", "1.2")),
        ("a/b:1@sha256:00", ("a/b", "sha256:00")),
    ],
)
def test_references_are_split(reference, parts):
    assert split_reference(reference) == parts
