"""Runs the real `devenv` command on throw-away labs."""

import contextlib
import copy
import functools
import json
import os
import shlex
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from devenv.backends.sandbox import Sandbox
from devenv.core.context import lab_id_of
from tests.support import crashing

CHECKOUT = Path(__file__).parents[2]
SHARED = CHECKOUT.parent / "shared"
CACHE = Path(os.environ.get("DEVENV_CACHE_DIR") or Path.home() / ".cache/devenv")
DEVENV = Path(sys.executable).with_name("devenv")
INHERITED = ("PATH", "LANG", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "PIP_CERT")
NOWHERE = "127.0.0.1:9"
# A test lab never has a route out, and never asks a public registry. One processor emulates fastest.
SAFE_SETTINGS = {
    "DEVENV_ISOLATED": "true",
    "DEVENV_CONTROLLERS": "none",
    "TARGET_NODE_VCPUS": "1",
    "CONTAINER_REGISTRY": NOWHERE,
    "DEVENV_CAPI_REGISTRY": NOWHERE,
    "DEVENV_RELEASES_URL": f"http://{NOWHERE}",
}
IPV6_ONLY = {"IP_STACK": "v6", "BARE_METAL_PROVISIONER_SUBNET_IPV6_ONLY": "true"}

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared, which holds upstream's files, is absent")


def inherited_environment():
    return {name: value for name, value in os.environ.items() if name in INHERITED or name.lower().endswith("_proxy")}


def checkout_files():
    """Those that a clone would have if all edits were committed."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(listing, cwd=CHECKOUT, capture_output=True, check=True, text=True).stdout.split("\0")
    return [name for name in names if name and os.path.lexists(CHECKOUT / name)]


def as_root(*argv):
    prefix = [] if os.geteuid() == 0 else ["sudo"]
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    return subprocess.run([*prefix, *argv], env=environment, capture_output=True, text=True, check=True).stdout


def eventually(probe, seconds=60, pause=0.25):
    """The first true result of `probe`."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"still {result!r} after {seconds} s"
        time.sleep(pause)
    return result


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class AnyLab:
    """Its settings go into a config file, as a user's would. Leaving the `with` block purges it.

    A subclass has `config`, `ledger`, `settings`, `run`, and the `program` that `run` starts.
    """

    def set(self, **settings):
        """None removes a setting."""
        self.settings = {name: value for name, value in (self.settings | settings).items() if value is not None}
        self.config.write_text("".join(f"export {k}={shlex.quote(str(v))}\n" for k, v in self.settings.items()))

    def run_with(self, patch, *arguments, status=0):
        """After a line of Python that changes one of devenv's limits."""
        patched = copy.copy(self)
        patched.program = [sys.executable, "-c", f"{patch}; from devenv.cli.main import main; main()"]
        return patched.run(*arguments, status=status)

    def json(self, verb, *arguments):
        return json.loads(self.run(verb, "--json", *arguments).stdout)

    def up(self, *arguments):
        return self.json("up", *arguments)

    def resources(self):
        return json.loads(self.ledger.read_text())["resources"]

    def pids(self):
        return {service["name"]: service["pid"] for service in self.json("status")["services"]}

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            print(self.run("logs", "--lines", "25", status=None).stdout)
        self.run("down", "--purge")


class Lab(AnyLab):
    """An embedded lab whose home is `folder`."""

    def __init__(self, folder, name="test", **settings):
        self.folder, self.name = folder, name
        self.working_dir = folder / ".local/share/devenv" / name
        self.ledger = folder / ".local/state/devenv" / name / "ledger.json"
        self.config = folder / f"config_{name}.sh"
        self.program = [DEVENV]
        self.environment = inherited_environment() | {
            "HOME": str(folder),
            "DEVENV_CACHE_DIR": str(CACHE),
            "DEVENV_LAB": name,
            "CONFIG": str(self.config),
        }
        self.settings = dict(SAFE_SETTINGS)
        self.set(**settings)

    def start(self, *arguments):
        pipe = subprocess.PIPE
        argv = [*self.program, *arguments]
        options = {"env": self.environment, "cwd": self.folder, "text": True, "errors": "replace"}
        return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, **options)

    def run(self, *arguments, status=0, timeout=2400):
        """The finished command, which must have ended with `status`; None accepts any."""
        with self.start(*arguments) as process:
            try:
                output, errors = process.communicate(timeout=timeout)
            finally:
                process.kill()
        assert status in (None, process.returncode), f"status {process.returncode}\n{output}\n{errors[-4000:]}"
        assert "Traceback" not in errors or "The end of" in errors, errors
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def kill_during(self, verb, text, number):
        with self.start(verb) as process:
            crashing.kill_at(process, text, number)

    def assert_no_sandbox(self):
        assert [path for top in ("/run", "/var/lib") for path in Path(top).glob(f"devenv/{self.name}-*")] == []
        assert not Sandbox(lab_id_of(self.ledger.parent), self.ledger.parent).exists

    def first_process(self):
        """All of its other processes descend from this one, and end with it."""
        return psutil.Process(self.sandbox().places.init_pid())

    def sandbox(self):
        (entry,) = (resource for resource in self.resources() if resource["kind"] == "sandbox")
        return Sandbox(entry["name"], self.ledger.parent if entry["details"].get("rootless") else None)

    def run_folder(self):
        return self.sandbox().places.run

    def reboot(self):
        """As a power cut would: the lab's processes end, and what it had in /run is gone."""
        first = self.first_process()
        as_root("sh", "-c", f"kill -KILL {first.pid}")
        eventually(lambda: has_ended(first))
        as_root("rm", "--recursive", "--one-file-system", self.run_folder())

    @contextlib.contextmanager
    def suspended(self, *services):
        pids = self.pids()
        with contextlib.ExitStack() as stack:
            for process in (psutil.Process(pids[name]) for name in services):
                process.suspend()
                stack.enter_context(contextlib.suppress(psutil.NoSuchProcess))  # `up` has restarted it.
                stack.callback(process.resume)
            yield

    def inside(self, *argv, status=0):
        """The output of a command that ran inside the lab."""
        return self.run("exec", "--", *argv, status=status).stdout

    def kubectl(self, *arguments, stdin=None, status=0, kubeconfig="kubeconfig"):
        """From outside the lab, with the kubeconfig that devenv wrote."""
        from devenv.backends.tools import tool

        argv = [tool("kubectl", CACHE).path, "--kubeconfig", self.working_dir / kubeconfig, *arguments]
        environment = inherited_environment() | {"HOME": str(self.folder), "KUBECACHEDIR": os.devnull}
        done = subprocess.run(argv, input=stdin, env=environment, capture_output=True, text=True, timeout=900)
        assert status in (None, done.returncode), done.stderr
        return done

    def objects(self, *arguments, **options):
        return json.loads(self.kubectl("get", "-o", "json", *arguments, **options).stdout)

    def ironic(self):
        """openstacksdk's client, from outside the lab, with the clouds.yaml that devenv wrote."""
        from openstack import config, connection

        clouds = config.OpenStackConfig(config_files=[str(self.working_dir / "clouds.yaml")], load_envvars=False)
        return connection.Connection(config=clouds.get_one("metal3")).baremetal


def changed_steps(report):
    return {step["name"] for step in report["steps"] if step["changed"]}


def bundled(path):
    """The texts in a bundle, by name. None of its parts may have failed."""
    with tarfile.open(path) as bundle:
        parts = {entry.name.partition("/")[2]: bundle.extractfile(entry).read().decode() for entry in bundle}
    assert {name: text for name, text in parts.items() if text.startswith("not collected")} == {}
    return parts


def states(report):
    return {node["name"]: node["state"] for node in report["nodes"]}


@functools.cache
def warm_cache():
    """Prepare this machine for the default lab, and return the folders of the cache that such a lab uses."""
    from devenv.backends import libvirt_bindings
    from devenv.components.images.boot_files import served_images
    from devenv.config import restore
    from devenv.engine import Ledger
    from devenv.labs import factory

    with tempfile.TemporaryDirectory() as folder:
        Lab(Path(folder)).run("prepare")
        assembly = factory.assemble(restore({"DEVENV_CACHE_DIR": str(CACHE)}, {"HOME": folder}), Ledger(Path(folder)))
    tools = [tool.artifact for part in assembly.parts for tool in part.tools() if tool.artifact]
    artifacts = [*tools, assembly.provider.ironic.environment, *served_images(assembly.lab).values()]
    return {artifact.path for artifact in artifacts} | {libvirt_bindings.built(CACHE).ensure()}
