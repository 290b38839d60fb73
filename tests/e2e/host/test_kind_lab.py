"""`make`, a second `make` and `make clean`: on Docker as an ordinary user, and on podman as root, with iPXE."""

import contextlib
import gzip
import hashlib
import json
import re

import pytest
import yaml

from tests.support.host_labs import WORKING_DIR, HostLab
from tests.support.labs import SHARED, changed_steps, eventually, needs_shared, states
from tests.support.sharing import SharedLab

CONTAINERS = {
    *("registry", "httpd-infra", "vbmc", "sushy-tools", "kind-control-plane"),
    *("ironic", "httpd", "dnsmasq", "ironic-endpoint-keepalived", "ironic-log-watch"),
}
USERS_KUBECONFIG = {
    "apiVersion": "v1",
    "kind": "Config",
    "clusters": [{"name": "work", "cluster": {"server": "https://127.0.0.1:1"}}],
    "contexts": [{"name": "work", "context": {"cluster": "work", "user": "work"}}],
    "users": [{"name": "work", "user": {"token": "mine"}}],
    "current-context": "work",
}
# A firewall like ufw's, that also lets the node reach the rig's public servers.
ALLOWED = ("-i lo", "-m conntrack --ctstate ESTABLISHED,RELATED", "-d 198.51.100.1")
OWN_ADDRESS = re.compile(r"(127\.0\.0|172\.22\.0|192\.168\.111)\.|\[::1\]|.*%(provisioning|external|ironicendpoint):")
DRY_RUN = "kubectl", "create", "--dry-run=server", "--validate=strict"
IRSO_VARIANTS = (
    {"IRONIC_USE_MARIADB": "true", "DHCP_HOSTS": "52:00:00:00:00:01", "DHCP_IGNORE": "tag:!known"},
    {"IRSOBRANCH": "release-0.9", "BUILD_IPXE": "true", "IPXE_ENABLE_TLS": "true"},
)
LIBRARIES = ("images", "releases", "ironic_basic_auth", "ironic_tls_setup", "common", "network")
CONSUMED_BY_CAPM3 = """
    REGISTRY CAPIRELEASE IRONIC_USERNAME IRONIC_PASSWORD IRONIC_CERT_FILE IRONIC_KEY_FILE IRONIC_IMAGE IRONIC_NAMESPACE
    IRONIC_KEEPALIVED_IMAGE BARE_METAL_OPERATOR_IMAGE IPA_DOWNLOADER_IMAGE IPA_BRANCH IRSO_IRONIC_VERSION IMAGE_RAW_URL
    CLUSTER_DHCP_RANGE_START CLUSTER_DHCP_RANGE_END BARE_METAL_PROVISIONER_INTERFACE BARE_METAL_PROVISIONER_NETWORK
    IMAGE_RAW_CHECKSUM
""".split()  # noqa: SIM905
ROLLOUT = """
from devenv.workflows import load
from devenv.labs.host.controllers.rollout import Rollout
from devenv.workflows.target import Target
Rollout(load.existing(Target("default")).kubernetes, "default", "stuck").is_complete()
"""


def listeners(lab):
    return {" ".join(line.split()) for line in lab.root("ss -Hlntup").splitlines()}


@contextlib.contextmanager
def new_lab(machine):
    lab = HostLab(machine, BOOTSTRAP_CLUSTER=None if machine.engine == "docker" else "kind")
    if machine.engine == "docker":
        lab.as_a_user()
        lab.root("chmod 700 /var/log/libvirt")  # As on Fedora.
    else:
        lab.with_ipxe_source()
    write = "mkdir -p ~/.kube && cat >~/.kube/config"
    lab.command("sh", "-c", write, stdin=yaml.dump(USERS_KUBECONFIG))
    lab.root("".join(f"iptables -A INPUT {rule} -j ACCEPT\n" for rule in ALLOWED) + "iptables -P INPUT DROP")
    lab.before, lab.listeners_before = lab.machine.snapshot(), listeners(lab)
    try:
        with lab:
            lab.command("make")
            yield lab
    finally:
        lab.root("".join(f"iptables -D INPUT {rule} -j ACCEPT\n" for rule in ALLOWED) + "iptables -P INPUT ACCEPT")
        lab.file(lab.home / ".kube/config").unlink()


@pytest.fixture(scope="module", params=["docker", pytest.param("podman", marks=pytest.mark.matrix)])
def shared_lab(request, lab_machine):
    with SharedLab(new_lab, lab_machine(request.param)) as shared:
        yield shared


@pytest.fixture
def lab(shared_lab, request):
    return shared_lab.lend(request)


def test_make_takes_two_vms_to_available(lab):
    status = lab.json("status")
    assert (status["cluster"], status["ready"]) == ("kind", True)
    assert states(status) == {"node-0": "available", "node-1": "available"}
    assert [node["bmc"].partition("://")[0] for node in status["nodes"]] == ["ipmi", "redfish+https"]
    assert lab.containers() == CONTAINERS
    assert [host["metadata"]["name"] for host in lab.objects("bmh", "-n", "metal3")["items"]] == ["node-0", "node-1"]
    assert "ironic-python-agent" in lab.run("logs", "node-0").stdout


def test_the_vms_load_the_built_firmware_over_tftp_and_only_then(lab):
    is_built = "BUILD_IPXE" in lab.settings
    assert ("sent /shared/tftpboot/snponly-x86_64.efi" in lab.run("logs", "dnsmasq").stdout) == is_built
    assert lab.file("ironic/tftpboot/snponly-x86_64.efi").read_bytes().endswith(b"built-for-this-test\n") == is_built
    assert lab.root("virsh dumpxml node_0").count("<rom enabled='no'/>") == 1 + is_built


def test_a_second_make_changes_nothing_and_needs_no_root(lab):
    before = lab.machine.snapshot()
    lab.root("rm -f /tmp/sudo.log")
    assert changed_steps(lab.up()) == set()
    assert "creating" not in lab.command("make").stderr
    assert lab.json("plan")["changes"] == []
    assert lab.machine.snapshot() == before
    assert not lab.file("/tmp/sudo.log").exists()


def test_the_libraries_give_capm3s_script_its_variables(lab):
    sourcing = "".join(f"source lib/{name}.sh\n" for name in LIBRARIES)
    script = f"set -euo pipefail\n{sourcing}printenv {' '.join(CONSUMED_BY_CAPM3)}"
    found = dict(zip(CONSUMED_BY_CAPM3, lab.command("bash", "-c", script).stdout.splitlines(), strict=True))
    assert all(found.values())
    assert found["REGISTRY"] == "192.168.111.1:5000"
    account = f"-u{found['IRONIC_USERNAME']}:{found['IRONIC_PASSWORD']}"
    assert lab.http_status("https://172.22.0.2:6385/v1/nodes", account) == 200
    served = lab.command("sh", "-c", f"curl -sf {found['IMAGE_RAW_URL']} | sha256sum").stdout.split()[0]
    assert lab.command("curl", "-sf", found["IMAGE_RAW_CHECKSUM"]).stdout.strip() == served
    assert served != hashlib.sha256(lab.file("ironic/html/images/node.qcow2").read_bytes()).hexdigest()


def test_the_cluster_pulls_from_the_mirror_and_reaches_ironic(lab):
    catalog = json.loads(lab.command("curl", "-sf", "http://192.168.111.1:5000/v2/_catalog").stdout)
    assert catalog["repositories"] == [
        f"localimages/{name}" for name in ("ironic", "keepalived", "sushy-tools", "vbmc")
    ]
    pod = ["--image=192.168.111.1:5000/localimages/keepalived:main", "--restart=Never", "--command"]
    lab.command("kubectl", "run", "probe", *pod, "--", "curl", "-skf", "https://172.22.0.2:6385/v1/")
    lab.command("kubectl", "wait", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=400s", "pod/probe")


def test_it_listens_on_loopback_and_its_own_networks_and_shows_no_password(lab):
    beyond = [line for line in listeners(lab) - lab.listeners_before if not OWN_ADDRESS.match(line.split()[4])]
    network = lab.root(f"{lab.machine.engine} network inspect kind")
    gateways = re.findall(r'"gateway": "(.+)"', network)  # podman's name server listens there.
    assert [line for line in beyond if line.split()[4].rpartition(":")[0].strip("[]") not in gateways] == []
    password = lab.json("env")["IRONIC_PASSWORD"]
    assert password not in lab.root("ps -eww -o args")
    assert password not in lab.run("logs", "--lines", "100000").stdout
    assert lab.root(f"grep -rlIF -e '{password}' -e 'PRIVATE KEY' {WORKING_DIR} | xargs stat -c%a | sort -u") == "600\n"


def test_a_pod_that_no_node_can_take_is_explained(lab):
    pod = {"nodeSelector": {"no": "such"}, "containers": [{"name": "main", "image": "absent"}]}
    template = {"metadata": {"labels": {"app": "stuck"}}, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": "stuck"}}, "template": template}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "stuck"}, "spec": spec}
    lab.command("kubectl", "create", "-ndefault", "-f-", stdin=json.dumps(deployment))
    eventually(lambda: "0 of 1 ready; Unschedulable" in lab.command("python", "-c", ROLLOUT, status=1).stderr, 120)


def install_crd(lab, manifest, name):
    documents = gzip.decompress((SHARED / "upstream/manifests" / manifest).read_bytes()).decode()
    (crd,) = (yaml.safe_load(text) for text in documents.split("\n---\n") if f"\n  name: {name}\n" in text)
    crd["spec"].pop("conversion", None)
    lab.command("kubectl", "apply", "--server-side", "--force-conflicts", "-f-", stdin=json.dumps(crd))
    # kubectl fails at once on a CRD that has no conditions yet.
    eventually(
        lambda: not lab.command("kubectl", "wait", "--for=condition=Established", f"crd/{name}", status=None).returncode
    )


@needs_shared
def test_the_hosts_pass_the_real_crd(lab):
    install_crd(lab, "bmo-v0.13.2.yaml.gz", "baremetalhosts.metal3.io")
    lab.command(*DRY_RUN, "-n", "default", "-f", WORKING_DIR / "bmhosts_crs.yaml")


@needs_shared
def test_the_ironic_resource_passes_the_operators_real_crd(lab):
    install_crd(lab, "irso-v0.10.0.yaml.gz", "ironics.ironic.metal3.io")
    for settings in IRSO_VARIANTS:
        other = HostLab(lab.machine, "other", USE_IRSO="true", IRONIC_NAMESPACE="default", **settings)
        other.run("render", "/tmp/rendered")
        lab.command(*DRY_RUN, "-f", "/tmp/rendered/ironic/ironic.yaml")
    text = lab.file("/tmp/rendered/ironic/ironic.yaml").read_text()
    lab.command(*DRY_RUN, "-f-", stdin=text.replace("apiCredentialsName", "credentialsRef"), status=1)


def test_verify_names_what_is_broken_and_make_mends_it(lab):
    assert "FAIL" not in lab.command("make", "verify").stdout
    lab.root(f"{lab.machine.engine} rm --force httpd-infra; {lab.machine.engine} stop --time=0 vbmc ironic")
    report = lab.run("verify", status=1).stdout
    assert "not running: httpd-infra, ironic, vbmc" in report
    assert changed_steps(lab.up()) == {"image-server", "bmcs", "ironic"}, (
        "Ironic keeps its nodes, so `hosts` has nothing to do"
    )


def test_a_paused_container_is_named_and_up_restarts_it(lab):
    lab.root(f"{lab.machine.engine} pause ironic")
    assert lab.json("status")["problems"] == ["ironic is frozen"]
    assert "restart" in changed_steps(lab.up())
    before = lab.pids()
    lab.run("restart", "httpd-infra")
    assert {name for name, pid in lab.pids().items() if pid != before[name]} == {"httpd-infra"}


@pytest.mark.matrix
def test_a_paused_cluster_is_named_and_restarted(lab):
    lab.root(f"{lab.machine.engine} pause kind-control-plane")
    assert lab.json("status")["problems"] == ["kind-control-plane is frozen"]
    lab.run("restart", "kind-control-plane")
    assert lab.json("status")["ready"]


def test_qemu_runs_as_its_own_user_and_the_labs_user_reads_its_console(lab):
    assert set(lab.root("ps -o user:20= -C qemu-system-x86_64").split()) == {"libvirt-qemu"}
    assert "Starting ironic-python-agent" in lab.run("console", "node-0").stdout


def test_the_nodes_traffic_is_forwarded_without_libvirts_rules(lab):
    """Those are in a table of their own on newer systems, and so cannot undo Docker's policy."""
    rules = [rule for rule in lab.root("iptables -S FORWARD").splitlines() if "devenv" in rule]
    assert any(re.search(r"-s 192.168.111.0/24 -i external .*ACCEPT", rule) for rule in rules)
    assert any(re.search(r"-d 192.168.111.0/24 -o external .*ESTABLISHED.*ACCEPT", rule) for rule in rules)


@pytest.mark.spoils_lab
def test_make_clean_restores_the_host(lab):
    lab.command("make", "clean")
    assert lab.machine.snapshot() == lab.before
    assert yaml.safe_load(lab.file(lab.home / ".kube/config").read_text()) == USERS_KUBECONFIG
    assert sorted(path.name for path in lab.file(".").iterdir()) == [".devenv-lab", "certs", "ironic", "logs"]
    assert [path.name for path in lab.file("ironic").iterdir()] == ["auth"]
    lab.root("setfacl --remove-all /var/log/libvirt")
    lab.run("down", "--purge")
    assert not lab.file(".").exists()
    assert not lab.file("/var/log/libvirt/qemu/node_0-serial0.log").exists()
    assert not lab.file("/var/lib/devenv/host-lab.json").exists()
