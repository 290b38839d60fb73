"""The small controller in widget/: as a checkout, a binary, an image and a release."""

import functools
import io
import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from devenv.backends.tools import tool
from devenv.model.controllers import BMO
from tests.support.labs import CACHE, Lab

WIDGET = Path(__file__).with_name("widget")
GREETING = "hello from the widget controller"
CLOSED = "127.0.0.1:9"
NOTHING_IN_REACH = {
    "CONTAINER_REGISTRY": CLOSED,
    "DEVENV_CAPI_REGISTRY": CLOSED,
    "DEVENV_RELEASES_URL": f"http://{CLOSED}",
}
LOADER = "/only-in-the-image/ld.so"


@functools.cache
def go_environment():
    """A test lab has a home of its own, but must not start from empty Go caches."""
    names = "GOCACHE", "GOMODCACHE", "GOENV", "GOFLAGS", "GOPROXY", "GOTOOLCHAIN"
    return json.loads(subprocess.check_output(["go", "env", "-json", *names]))


def small_lab(folder, **settings):
    lab = Lab(folder, **{"NODES_PLATFORM": "fake", "NUM_NODES": 0, **NOTHING_IN_REACH, **settings})
    lab.environment |= go_environment()
    return lab


def private_cache(folder):
    """Shares the large downloads with the usual cache, and starts empty of all that concerns controllers."""
    folder.mkdir()
    for entry in CACHE.iterdir():
        if entry.name not in ("builds", "clones", "image-roots", "manifests", "versions"):
            (folder / entry.name).symlink_to(entry)
    return folder


def git(folder, *arguments):
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.test", "-c", "commit.gpgsign=false"
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()


def checkout(folder):
    shutil.copytree(WIDGET, folder)
    git(folder, "init", "--quiet", "--initial-branch=main")
    commit(folder)
    return folder


def commit(folder):
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--allow-empty", "--message=Change the widget")
    return git(folder, "rev-parse", "HEAD")


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def build(output, *flags):
    subprocess.run(["go", "build", *flags, "-o", output], cwd=WIDGET, env=os.environ | {"CGO_ENABLED": "0"}, check=True)
    return output


def manifest(controller):
    """Each controller that it stands in for has names of its own."""
    parts = ["widgets", "manager"] + ["hosts"] * (controller is BMO)
    text = "---\n".join((WIDGET / f"config/default/{part}.yaml").read_text() for part in parts)
    return text.replace("sample", controller.name)


def crane(*arguments, env=None):
    program = tool("crane", CACHE)
    if program.artifact:
        program.artifact.ensure()
    return subprocess.check_output([program.path, *arguments], text=True, env=env).strip()


def dynamic_layer(folder):
    """A root in which a dynamically linked build can run, as it cannot on this machine's."""
    binary = build(folder / "dynamic", "-tags=dynamic", f"-ldflags=-I {LOADER}")
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", "/bin/true"], text=True))
    with tarfile.open(folder / "layer.tar", "w", dereference=True) as tar:
        tar.add(binary, "manager")
        for library in libraries:
            tar.add(library, LOADER if "ld-linux" in library else library)
        plugin = tarfile.TarInfo("plugins/ironic-provisioner.so")
        plugin.size = len(b"loaded")
        tar.addfile(plugin, io.BytesIO(b"loaded"))
    return folder / "layer.tar"


def widget(name, version="v1", group="sample.test", **spec):
    return json.dumps({"apiVersion": f"{group}/{version}", "kind": "Widget", "metadata": {"name": name}, "spec": spec})


def assert_webhooks_work(lab, name, group="sample.test"):
    refused = lab.kubectl("create", "-f-", stdin=widget(name, group=group, size=-1), status=1)
    assert "a count cannot be negative" in refused.stderr
    lab.kubectl("create", "-f-", stdin=widget(name, group=group, size=3))
    assert lab.objects(f"widgets.v2.{group}", name)["spec"] == {"count": 3, "colour": "blue"}


def controller_of(lab, name="bmo"):
    return next(entry for entry in lab.json("status")["controllers"] if entry["name"] == name)
