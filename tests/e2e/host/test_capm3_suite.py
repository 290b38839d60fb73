"""CAPM3's real scripts/ci-e2e.sh on a host lab, as far as it gets without the internet."""

import json
import subprocess

from devenv.backends.packages import install, missing_packages
from devenv.config.trains import pins
from tests.support import published_train, widgets
from tests.support.host_labs import HostLab
from tests.support.published_train import CONTROLLERS, TRAIN
from tests.support.rig import public

# Only bash reads this line. The script refuses Debian, and devenv must go on seeing it.
AS_UBUNTU = '[ -z "$BASH" ] || { ID=ubuntu; VERSION_ID=24.04; }'
STARTED_BY_A_REPIVOT = "docker run -d --network=none --name {} -v {}:/shared {}/library/busybox sleep 600"


def clone(source, target, *more):
    subprocess.run(["git", "clone", "--quiet", "--config=advice.detachedHead=false", source, target], check=True)
    for arguments in more:
        subprocess.run(["git", *arguments], cwd=target, check=True)


@published_train.needs_programs
def test_the_script_gets_through_its_set_up_and_down_removes_what_it_started(start_machine):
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
        before = lab.root("ls /usr/local/bin")

        done = lab.run("e2e", "capm3", "--json", status=1)
        print(done.stderr[-6000:], done.stdout)
        assert "+ make e2e-tests" in done.stderr
        result = json.loads(done.stdout)
        (failed,) = (spec for spec in result["specs"] if spec["result"] != "left out")
        assert (failed["name"], failed["result"]) == ("SynchronizedBeforeSuite", "failed")
        assert lab.root("git -C /tmp/capm3 status --porcelain").split() == ["M", "Dockerfile"]
        assert lab.file("/root/go/src/github.com/metal3-io/baremetal-operator/tools/run_local_ironic.sh").exists()

        lab.root("docker rm -f ironic dnsmasq")
        lab.root(STARTED_BY_A_REPIVOT.format("ironic", "/opt/metal3-dev-env/ironic", public.REGISTRY))
        lab.root(STARTED_BY_A_REPIVOT.format("dnsmasq", "/tmp", public.REGISTRY))
        lab.run("down")
        assert lab.containers() == {"dnsmasq"}
        assert lab.root("ls /usr/local/bin") == before
