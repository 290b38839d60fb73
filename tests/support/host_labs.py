"""Runs the real `make` and `devenv` on a host lab, inside one of the rig's machines."""

import json
import sys
from pathlib import Path

from tests.support.labs import AnyLab
from tests.support.rig import node_image, public
from tests.support.rig.paths import CACHE
from tests.support.rig.programs import program

WORKING_DIR = Path("/opt/metal3-dev-env")
# The fixture's agent is the small one, and one processor emulates fastest.
SETTINGS = {
    "BOOTSTRAP_CLUSTER": "kind",
    "DEVENV_CONTROLLERS": "none",
    "TARGET_NODE_MEMORY": 1024,
    "TARGET_NODE_VCPUS": 1,
}
MINIKUBE_OFFLINE = (
    f"--kubernetes-version={node_image.VERSION} --cni=bridge --preload=false --cache-images=false "
    "--install-addons=false --extra-config=kubelet.resolv-conf=/etc/resolv.pods"
)
SUDOERS = f"""\
Defaults:user logfile=/tmp/sudo.log, !syslog
user ALL=(root) NOPASSWD: {Path(sys.executable).parent}/python* -I -B -m devenv.helper *
"""


class HostLab(AnyLab):
    program = ("devenv",)

    def __init__(self, machine, name="default", **settings):
        self.machine, self.home, self.become = machine, Path("/root"), []
        self.environment = {"DEVENV_LAB": name, "CONFIG": f"/tmp/config_{name}.sh"}
        self.settings = dict(SETTINGS)
        self.set(**settings)

    @property
    def config(self):
        return self.file(self.environment["CONFIG"])

    @property
    def working_dir(self):
        return self.file(".")

    @property
    def ledger(self):
        return self.file(self.home / ".local/state/devenv" / self.environment["DEVENV_LAB"] / "ledger.json")

    def on_minikube(self):
        """With the docker driver, on the fixture's node, and with all that minikube would download in its cache."""
        folder = self.file(self.home / ".minikube/cache/linux/amd64" / node_image.VERSION)
        folder.mkdir(parents=True, exist_ok=True)
        for name in "kubeadm", "kubelet", "kubectl":
            if not (folder / name).is_symlink():
                (folder / name).symlink_to(program(name))
        self.set(BOOTSTRAP_CLUSTER="minikube", MINIKUBE_DRIVER="docker", DEVENV_MINIKUBE_ARGS=MINIKUBE_OFFLINE)
        self.set(MINIKUBE_BASE_IMAGE=f"{public.REGISTRY}/k8s-minikube/kicbase:latest")
        return self

    def with_ipxe_source(self):
        """Enough of one for the fixture builder."""
        self.root("mkdir -p /opt/ipxe/src; echo built-for-this-test >/opt/ipxe/src/Makefile")
        self.set(BUILD_IPXE="true", IPXE_SOURCE_DIR="/opt/ipxe")
        return self

    def as_a_user(self):
        """One with no group and a strict umask, whose sudo rights reach the privileged helper and nothing else."""
        machine, self.home = self.machine, Path("/opt/user")
        if not machine.path(self.home).exists():
            machine.run(["useradd", "--create-home", f"--home-dir={self.home}", "user"])
            machine.path("/etc/sudoers.d/user").write_text(SUDOERS)
            for artifact in CACHE.glob("*/*/.complete"):
                link = machine.path(self.home / "cache") / artifact.parent.relative_to(CACHE)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(artifact.parent)
            machine.run(["chown", "--recursive", "--no-dereference", "user:", self.home])
        self.become = ["setpriv", "--reuid=user", "--regid=user", "--clear-groups"]
        self.become += ["sh", "-c", 'umask 077; exec "$@"', "sh"]
        self.environment |= {"HOME": str(self.home), "USER": "user", "DEVENV_CACHE_DIR": f"{self.home}/cache"}
        return self

    def command(self, *argv, status=0, stdin=""):
        """The finished command, which must have ended with `status`; None accepts any."""
        done = self.machine.run([*self.become, *argv], self.environment, check=False, timeout=3000, stdin=stdin)
        assert status in (None, done.returncode), f"status {done.returncode}\n{done.stdout}\n{done.stderr[-8000:]}"
        return done

    def run(self, *arguments, status=0):
        return self.command(*self.program, *arguments, status=status)

    def kill_during(self, verb, text, number):
        self.command("python", "-m", "tests.support.crashing", int(number), text, "devenv", verb)

    def objects(self, *arguments):
        """With the user's own kubeconfig."""
        return json.loads(self.command("kubectl", "get", "-ojson", *arguments).stdout)

    def root(self, script):
        """The output of a shell script of the machine's administrator."""
        return self.machine.run(["sh", "-ec", script]).stdout

    def file(self, path):
        """A file of the machine; a relative path is in the working folder."""
        return self.machine.path(WORKING_DIR / path)

    def containers(self):
        return {line.split()[0] for line in self.machine.snapshot()["containers"]}

    def http_status(self, url, *options):
        return int(self.command("curl", "-gsko/dev/null", "-m20", "-w%{http_code}", *options, url, status=None).stdout)
