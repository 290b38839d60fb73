"""Real clusterctl installs the providers as pods, and the real Bare Metal Operator drives the hosts."""

import contextlib
import json
import shutil
import signal

import pytest
import yaml

from tests.support import published_train
from tests.support.host_labs import HostLab
from tests.support.labs import bundled, changed_steps, needs_shared, states
from tests.support.published_train import CONTROLLERS
from tests.support.rig import programs
from tests.support.sharing import SharedLab

pytestmark = [
    pytest.mark.matrix,
    needs_shared,
    published_train.NEEDS_CONTROLLERS,
]

CONFIG = "/root/.config/cluster-api/clusterctl.yaml"
USERS_CONFIG = '# Set by CI before `make`.\nEXP_RUNTIME_SDK: "true"\n'
PROVIDERS = {"cluster-api", "bootstrap-kubeadm", "control-plane-kubeadm", "infrastructure-metal3", "ipam-metal3"}
LOCAL = {"capm3": "cluster-api-provider-metal3", "bmo": "baremetal-operator"}
HAND_OVER = """package main

import "os"
import "syscall"

func main() {
    println("%s")
    panic(syscall.Exec("%s", os.Args, os.Environ()))
}
"""
INVALID = {
    "capm3": {
        "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1",
        "kind": "Metal3Machine",
        "metadata": {"name": "bad"},
        "spec": {"image": {"url": "no-url", "checksum": "x"}},
    },
    "bmo": {
        "apiVersion": "metal3.io/v1alpha1",
        "kind": "BareMetalHost",
        "metadata": {"name": "bad"},
        "spec": {"online": False, "bmc": {"address": "telepathy://192.168.111.1", "credentialsName": "none"}},
    },
}


@contextlib.contextmanager
def new_lab(lab_machine):
    machine = lab_machine("docker")
    published_train.publish(machine)
    programs.program("kustomize")
    with HostLab(machine, DEVENV_CONTROLLERS=None, **published_train.SETTINGS) as lab:
        lab.file(CONFIG).parent.mkdir(parents=True, exist_ok=True)
        lab.file(CONFIG).write_text(USERS_CONFIG)
        lab.before = machine.snapshot()
        lab.kill_during("up", " operator: done", signal.SIGKILL)  # clusterctl is at work just then.
        lab.command("make")
        yield lab


@pytest.fixture(scope="module")
def shared_lab(lab_machine):
    with SharedLab(new_lab, lab_machine) as shared:
        yield shared


@pytest.fixture
def lab(shared_lab, request):
    return shared_lab.lend(request)


def manager(lab, namespace):
    (pod,) = (
        pod for pod in lab.objects("pods", "-n", namespace)["items"] if "deletionTimestamp" not in pod["metadata"]
    )
    return pod["spec"]["containers"][0] | pod["status"]["containerStatuses"][0]


def test_the_operator_takes_the_hosts_to_available(lab):
    status = lab.json("status")
    assert states(status) == {"node-0": "available", "node-1": "available"}
    assert [
        item["name"] for item in status["controllers"] if item["running"]
    ] == "bmo capi cabpk kcp capm3 ipam".split()  # noqa: SIM905
    for host in lab.objects("bmh", "-n", "metal3")["items"]:
        assert host["status"]["hardware"]["ramMebibytes"] > 512
    assert "node-0" in lab.run("logs", "bmo").stdout


def test_clusterctl_installed_the_providers_with_the_users_flags(lab):
    assert {item["metadata"]["name"] for item in lab.objects("providers", "-A")["items"]} == PROVIDERS
    assert any("RuntimeSDK=true" in argument for argument in manager(lab, "capi-system")["args"])
    assert manager(lab, "capm3-system")["imageID"].startswith("192.168.111.1:5000/localimages/")
    text = lab.file(CONFIG).read_text()
    assert text.startswith(USERS_CONFIG)
    (ipam,) = yaml.safe_load(text)["providers"]
    assert "192.168.111.1:5000/localimages/ip-address-manager" in lab.file(ipam["url"]).read_text()


def test_scripts_find_the_labs_clusterctl(lab):
    lab.environment["CLUSTERCTL_DISABLE_VERSIONCHECK"] = "true"
    version = lab.run("exec", "--", "clusterctl", "version", "-oshort").stdout
    assert version.strip() == lab.json("env")["CAPIRELEASE"]
    assert lab.command("bash", "-euc", "source lib/common.sh; clusterctl version -oshort").stdout == version


def test_the_bundle_has_the_pods_logs_and_no_secret(lab):
    lab.run("logs", "--bundle", "/tmp/bundle.tar.gz")
    parts = bundled(lab.file("/tmp/bundle.tar.gz"))
    assert "node-0" in parts["logs/bmo.log"]
    assert "name: capm3-controller-manager" in parts["kubernetes.yaml"]
    secrets = lab.json("env")["IRONIC_PASSWORD"], "PRIVATE KEY"
    assert [name for name, text in parts.items() if any(secret in text for secret in secrets)] == []


def test_a_second_make_changes_nothing(lab):
    assert changed_steps(lab.up()) == set()
    assert lab.json("plan")["changes"] == []


def test_restart_replaces_a_controllers_pod(lab):
    def pods():
        return {pod["metadata"]["uid"] for pod in lab.objects("pods", "-n", "baremetal-operator-system")["items"]}

    before = pods()
    lab.run("restart", "bmo")
    assert len(pods() - before) == len(before - pods()) == 1
    assert lab.json("status")["ready"]


@pytest.mark.spoils_lab
def test_reload_builds_pushes_and_rolls_out(lab):
    """The checkout's Dockerfile would fetch Go, so this one has its own, which takes the program as it is."""
    checkout = lab.file("/tmp/capm3-image")
    shutil.copytree(CONTROLLERS / "cluster-api-provider-metal3/config", checkout / "config")
    shutil.copy(CONTROLLERS / "cluster-api-provider-metal3/metadata.yaml", checkout)
    published = lab.json("env")["CAPM3_IMAGE"]
    (checkout / "Dockerfile").write_text(f"FROM {published}\nCOPY edit /edit\n")
    (checkout / "edit").write_text("one")
    assert "published image" in lab.run("reload", "capm3", status=2).stderr

    digests = [manager(lab, "capm3-system")["imageID"]]
    lab.set(CAPM3_LOCAL_IMAGE="/tmp/capm3-image")
    lab.up()
    digests.append(manager(lab, "capm3-system")["imageID"])
    (checkout / "edit").write_text("two")
    assert any("checkout has changed" in warning for warning in lab.json("status")["warnings"])
    lab.run("reload", "capm3")
    digests.append(manager(lab, "capm3-system")["imageID"])
    assert len(set(digests)) == 3
    assert changed_steps(lab.up()) == set()


@pytest.mark.parametrize(("name", "checkout"), LOCAL.items(), ids=LOCAL)
@pytest.mark.spoils_lab
def test_a_controller_runs_on_the_host_and_its_webhooks_reach_it(lab, name, checkout):
    """The machine has no Go modules, so the checkout's program hands over to the one that was built from them."""
    folder = lab.file(f"/tmp/local-{name}")
    shutil.copytree(CONTROLLERS / checkout / "config", folder / "config")
    if name == "capm3":
        shutil.copy(CONTROLLERS / checkout / "metadata.yaml", folder)
    (folder / "go.mod").write_text("module local\n")
    (folder / "main.go").write_text(HAND_OVER % ("first build", CONTROLLERS / "bin" / name))
    lab.root(f"ln -sf {shutil.which('go')} /usr/local/bin/go")
    lab.set(**{f"{name.upper()}_RUN_LOCAL": "true", f"{name.upper()}PATH": f"/tmp/local-{name}"})
    assert states(lab.up()) == {"node-0": "available", "node-1": "available"}
    assert changed_steps(lab.up()) == set()

    (folder / "main.go").write_text(HAND_OVER % ("second build", CONTROLLERS / "bin" / name))
    lab.run("reload", name)
    assert "second build" in lab.run("logs", name).stdout

    lab.run("reload", name, "--stop")
    for_a_debugger = f"/opt/metal3-dev-env/services/controllers/{name}/run.json"
    assert "KUBECONFIG" in json.loads(lab.command("cat", for_a_debugger).stdout)["env"]
    assert name not in lab.pids()
    lab.run("reload", name)
    lab.command("test", "-e", for_a_debugger, status=1)
    refusal = lab.command("kubectl", "create", "-nmetal3", "-f-", stdin=yaml.dump(INVALID[name]), status=1).stderr
    assert {"capm3": "not a valid URL", "bmo": "Unknown BMC type"}[name] in refusal


@pytest.mark.spoils_lab
def test_make_clean_restores_the_host_and_the_users_configuration(lab):
    assert "can only gain controllers" in lab.run("up", "--controllers", "bmo", status=2).stderr
    lab.command("make", "clean")
    assert lab.machine.snapshot() == lab.before
    assert lab.file(CONFIG).read_text() == USERS_CONFIG
    assert list(lab.file(CONFIG).parent.rglob("*components.yaml")) == []
