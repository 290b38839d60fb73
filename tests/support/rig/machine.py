"""A machine for host labs: libvirtd, a container engine and stand-ins for the public servers, with no route out."""

import json
import os
import shutil
import sys
from pathlib import Path

from devenv.backends.commands import SYSTEM_PATH, run
from devenv.backends.packages import install, missing_packages
from devenv.engine.scope import in_parallel
from tests.support.rig import debian, fixtures, public, snapshot
from tests.support.rig.namespaces import Namespaces
from tests.support.rig.paths import CACHE, CHECKOUT
from tests.support.rig.programs import program

ENGINES = ("docker", "podman")
PASSED_ON = ("DEVENV_TEST_CONTROLLERS", "TERM")


class Machine(Namespaces):
    """`with Machine("one").start("podman") as machine: machine.run(["make"])`"""

    def start(self, engine="docker", *, lab=True, firewalld=False):
        """Without `lab` there is no libvirtd, and of the fixtures only the small images."""
        debian.install_host_packages()
        if lab:
            _install_lab_packages()
        self.boot()
        try:
            self._remember({"CONTAINER_RUNTIME": engine, **fixtures.SETTINGS})
            self._start_public_servers()
            if firewalld:
                self._start_firewalld()
            jobs = [self._start_engine]
            jobs += [self._start_libvirt, self._install_tools, self._serve_boot_files] if lab else []
            in_parallel(lambda job: job(), jobs)
            images = fixtures.lab_images() if lab else fixtures.small_images()
            in_parallel(lambda name: self.publish(name, images[name]()), images)
        except BaseException:
            self.stop()
            raise
        return self

    def reboot(self):
        """Its daemons come back, as systemd would see to. The public servers do not."""
        super().reboot()
        self._start_engine()  # First, since Docker closes the FORWARD chain only if it finds forwarding off.
        self._start_libvirt()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()

    @property
    def environment(self):
        """What commands get in place of the caller's variables: with these, devenv finds the fixtures."""
        return {
            **super().environment,
            "PATH": f"{Path(sys.executable).parent}:{SYSTEM_PATH}",
            "DEVENV_CACHE_DIR": str(CACHE),
            **{name: os.environ[name] for name in PASSED_ON if name in os.environ},
            **json.loads((self.state / "settings.json").read_text()),
        }

    @property
    def engine(self):
        return self.environment["CONTAINER_RUNTIME"]

    def publish(self, name, image):
        """Put an image in the public registry under a name such as `metal3-io/x:tag`, and return its reference."""
        public.Storage(self.path("/run/public/registry")).publish(name, image)
        return f"{public.REGISTRY}/{name}"

    def serve(self, name, source):
        """Put a copy of a file on the public file server, and return its URL."""
        target = self.state / "files" / name
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        return f"{public.FILES_URL}/{name}"

    def snapshot(self):
        """What a lab can leave behind, as sorted lines by subject. Equal before `up` and after `down`."""
        return snapshot.take(self)

    def install(self, name, source):
        """Put a program of the cache on the machine's PATH."""
        link = self.path("/usr/local/bin") / name
        link.unlink(missing_ok=True)
        link.symlink_to(source)

    def _remember(self, settings):
        (self.state / "settings.json").write_text(json.dumps(settings))

    def _start_public_servers(self):
        shutil.copytree(public.certificate(), self.path("/run/public"))
        self.run(["sh", "-c", "cat /run/public/tls.crt >>/etc/ssl/certs/ca-certificates.crt"])
        registry = ["docker-registry", "serve", "/etc/docker/registry/config.yml"]
        self.start_service("registry", registry, ready=_connects(443))
        (files := self.state / "files").mkdir()
        server = [sys.executable, "-um", "http.server", "-b", public.ADDRESS, "-d", files, public.FILES_PORT]
        self.start_service("files", server, ready=_connects(public.FILES_PORT))

    def _serve_boot_files(self):
        for name, source in fixtures.boot_files().items():
            self.serve(name, source)

    def _install_tools(self):
        for name in ("kind", "kubectl", "minikube"):
            if not (path := program(name)).is_relative_to("/usr"):
                self.install(name, path)

    def _start_firewalld(self):
        self.run(["dpkg", "--install", *debian.package_files("dbus", "firewalld")], timeout=600)
        self.path("/run/dbus").mkdir(exist_ok=True)
        bus = ["dbus-daemon", "--system", "--nofork", "--nopidfile"]
        self.start_service("dbus", bus, ready=["test", "-S", "/run/dbus/system_bus_socket"])
        self.start_service("firewalld", ["firewalld", "--nofork", "--nopid"], ready=["firewall-cmd", "--state"])

    def _start_libvirt(self):
        self.start_service("virtlogd", ["virtlogd"], ready=["test", "-S", "/run/libvirt/virtlogd-sock"])
        self.start_service("libvirtd", ["libvirtd"], ready=["virsh", "--connect=qemu:///system", "uri"])

    def _start_engine(self):
        {"docker": self._start_docker, "podman": self._start_podman}[self.engine]()

    def _start_docker(self):
        self._hide("podman")
        packages = debian.newer_packages()
        for name in ("dockerd", "docker-proxy"):
            self.install(name, packages / "usr/sbin" / name)
        if not shutil.which("docker", path=SYSTEM_PATH):
            self.install("docker", packages / "usr/bin/docker")
        plugins = "/usr/local/libexec/docker/cli-plugins"
        self.run(["sh", "-c", f"mkdir -p {plugins}; ln -sf {packages}/usr/libexec/docker/cli-plugins/* {plugins}"])
        self.start_service("dockerd", ["dockerd"], ready=["docker", "version"])

    def _start_podman(self):
        self._hide("docker")
        self._hide("dockerd")
        self.path("/run/podman").mkdir()
        self.start_service("podman", ["podman", "system", "service", "--time=0"], ready=["podman", "--remote", "info"])

    def _hide(self, name):
        """A machine has one engine, so that nothing can use the other by mistake."""
        self.run(["rm", "-f", *(f"{folder}/{name}" for folder in SYSTEM_PATH.split(":"))])


def _install_lab_packages():
    """Inside a machine, `make` could not reach a repository."""
    run([CHECKOUT / "devenv-cli", "--setup"])
    if names := missing_packages(["lab", "git", "vms", "bindings", "boot"]):
        install(names)


def _connects(port):
    return ["bash", "-c", f": </dev/tcp/{public.ADDRESS}/{port}"]
