"""CAPM3's real scripts/ci-e2e.sh on a host lab, as far as it gets without the internet."""

import hashlib
import json
import shutil
import subprocess
import tempfile

import pytest

from devenv.backends.packages import install, missing_packages
from devenv.config.trains import pins
from tests.support import published_train, widgets
from tests.support.host_labs import HostLab
from tests.support.labs import CHECKOUT
from tests.support.published_train import CONTROLLERS, TRAIN
from tests.support.rig import public

# Only bash reads this line. The script refuses Debian, and devenv must go on seeing it.
AS_UBUNTU = '[ -z "$BASH" ] || { ID=ubuntu; VERSION_ID=24.04; }'
# The suite asks the internet for the newest releases of Cluster API.
WHERE_IT_STOPS = "Failed to resolve release markers"
STARTED_BY_A_REPIVOT = "docker run -d --network=none --name {} -v {}:/shared {}/library/busybox sleep 600"


def clone(source, target, *more):
    """By way of a folder of ours, since git would resolve the path into the machine."""
    with tempfile.TemporaryDirectory() as ours:
        for arguments in ("clone", "--quiet", "--config=advice.detachedHead=false", source, "."), *more:
            subprocess.run(["git", *arguments], cwd=ours, check=True)
        shutil.copytree(ours, target, symlinks=True)


@pytest.fixture
def lab(start_machine):
    if names := missing_packages(["capm3-suite"]):
        install(names)
    machine = start_machine("docker")
    published_train.publish(machine)
    with HostLab(machine, "e2e-capm3", CAPM3PATH="/tmp/capm3", **published_train.SETTINGS) as lab:
        lab.set(BOOTSTRAP_CLUSTER=None, DEVENV_CONTROLLERS=None, DEVENV_AGENT="small", KUBERNETES_VERSION="v1.34.3")
        lab.root(f"cp --remove-destination /usr/lib/os-release /etc; echo '{AS_UBUNTU}' >>/etc/os-release")
        lab.root("rm /usr/local/bin/kind /usr/local/bin/kubectl")
        clone(CONTROLLERS / "cluster-api-provider-metal3", lab.file("/tmp/capm3"))
        # The checkout's own would fetch Go's image.
        lab.file("/tmp/capm3/Dockerfile").write_text(f"FROM {lab.json('env')['CAPM3_IMAGE']}\n")
        clone(CONTROLLERS / "baremetal-operator", lab.file("/tmp/bmo.git"), ("tag", "--force", pins()[TRAIN]["bmo"]))
        lab.root("git config --global url./tmp/bmo.git.insteadOf https://github.com/metal3-io/baremetal-operator.git")
        go = widgets.go_environment()
        lab.environment |= go | {"GOPROXY": f"file://{go['GOMODCACHE']}/cache/download", "GOSUMDB": "off"}
        yield lab


@published_train.needs_programs
def test_the_script_gets_through_its_set_up_and_down_removes_what_it_started(lab):
    before = lab.root("ls /usr/local/bin")

    done = lab.run("e2e", "capm3", "--json", status=1)
    print(done.stderr[-6000:], done.stdout)
    assert "+ make e2e-tests" in done.stderr
    result = json.loads(done.stdout)
    (failed,) = (spec for spec in result["specs"] if spec["result"] != "left out")
    assert (failed["name"], failed["result"]) == ("SynchronizedBeforeSuite", "failed")
    assert WHERE_IT_STOPS in failed["reason"]
    assert lab.root("git -C /tmp/capm3 status --porcelain").split() == ["M", "Dockerfile"]
    assert lab.file("/root/go/src/github.com/metal3-io/baremetal-operator/tools/run_local_ironic.sh").exists()

    lab.root("docker rm -f ironic dnsmasq")
    lab.root(STARTED_BY_A_REPIVOT.format("ironic", "/opt/metal3-dev-env/ironic", public.REGISTRY))
    lab.root(STARTED_BY_A_REPIVOT.format("dnsmasq", "/tmp", public.REGISTRY))
    lab.run("down")
    assert lab.containers() == {"dnsmasq"}
    assert lab.root("ls /usr/local/bin") == before


@published_train.needs_programs
def test_the_script_takes_a_checkout_of_devenv_for_metal3_dev_env(lab, tmp_path):
    # No kubectl of this version is to be had, and the script only asks for its version.
    (kubectl := tmp_path / "kubectl").write_text("#!/bin/sh\necho Client Version: v1.35.1\n")
    (digest := tmp_path / "digest").write_text(hashlib.sha256(kubectl.read_bytes()).hexdigest())
    lab.machine.serve("v1.35.1/bin/linux/amd64/kubectl", kubectl)
    lab.machine.serve("v1.35.1/bin/linux/amd64/kubectl.sha256", digest)
    lab.set(KUBERNETES_VERSION="v1.35.1", DEVENV_KUBECTL_URL=public.FILES_URL)
    # The script writes its config file there.
    lab.root(f"mkdir /tmp/devenv; cd {CHECKOUT}; cp -r Makefile lib /tmp/devenv; ln -s $PWD/devenv-cli /tmp/devenv")
    settings = [f"{name}={value}" for name, value in lab.settings.items()]
    script = "M3_DEV_ENV_PATH=/tmp/devenv", "GINKGO_FOCUS=basic", "/tmp/capm3/scripts/ci-e2e.sh"
    done = lab.command("env", "--unset=CONFIG", *settings, *script, status=2)
    assert WHERE_IT_STOPS in done.stdout, done.stderr[-6000:]
    assert lab.root("kubectl version") == "Client Version: v1.35.1\n"
