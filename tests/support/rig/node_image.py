"""kindest/node, put together from Debian's and conda-forge's packages. Its clusters have one node."""

from devenv.backends.boot_images import node_containers
from devenv.backends.commands import run
from devenv.config.areas.images import BUILT_KUBERNETES as VERSION
from tests.support.rig import public
from tests.support.rig.debian import newer_packages, root_file_system
from tests.support.rig.debian_layers import base_layer, package_layer, with_libraries
from tests.support.rig.layers import Folder, Link, archive_contents, image, layer
from tests.support.rig.paths import DATA
from tests.support.rig.programs import program

CONTROL_PLANE = node_containers.FILES / "usr/local/bin"
COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy")


def node_image(*more_layers):
    programs = {f"usr/bin/{name}": program(name) for name in ("kubeadm", "kubelet", "kubectl")}
    programs |= {f"kind/bin/{name}": program(name) for name in (*COMPONENTS, "coredns")}
    programs["kind/bin/etcd"] = newer_packages() / "usr/bin/etcd"
    images = {f"kind/images/{name}": item for name, item in archive_contents(_control_plane_images()).items()}
    files = {
        ".": DATA / "images/node",
        "kind/version": VERSION,
        "etc/kubernetes/manifests": Folder(),
        "etc/containerd/certs.d": Folder(),
        "etc/ssl/certs/rig.pem": public.certificate() / "tls.crt",
        "opt/cni/bin": Link("/usr/lib/cni"),
    }
    return image(
        base_layer(),
        package_layer("node"),
        layer("kubernetes", programs),
        layer("node-files", files | images),
        *more_layers,
        Entrypoint=["/usr/local/bin/entrypoint", "/sbin/init"],
        Env=["container=docker"],
        StopSignal="SIGRTMIN+3",
    )


def minikube_image():
    """For `minikube start --base-image`: the node with an SSH server, and with kubelet left to minikube."""
    # minikube needs its user at once, and on a busy machine systemd would make that too late.
    entries = {"etc/passwd": "docker:*:1000:1000::/home/docker:/bin/bash\n", "etc/group": "docker:*:1000:\n"}
    accounts = {path: (root_file_system() / path).read_text() + entry for path, entry in entries.items()}
    return node_image(layer("minikube-files", {".": DATA / "images/minikube", **accounts}))


def shell_layer():
    busybox = root_file_system() / "usr/bin/busybox"
    applets = {f"bin/{name}": Link("busybox") for name in run([busybox, "--list"]).split()}
    return layer("busybox", {**applets, "bin/busybox": busybox, "tmp": Folder(0o1777)})


def _control_plane_images():
    root = root_file_system()
    extensions = root / "usr/lib/x86_64-linux-gnu/xtables"
    tools = with_libraries("/usr/sbin/xtables-nft-multi", "/usr/sbin/nft", "/usr/sbin/conntrack")
    tools |= with_libraries("/usr/bin/awk")  # For libm, which some of iptables' extensions load.
    tools |= {str(path.relative_to(root)): path for path in (extensions, root / "etc/protocols")}
    for name in ("iptables", "ip6tables"):
        tools |= {f"usr/sbin/{name}{suffix}": Link("xtables-nft-multi") for suffix in ("", "-save", "-restore")}
    launchers = {f"usr/local/bin/{name}": Link(f"/kind/bin/{name}") for name in COMPONENTS}
    launchers |= {f"usr/local/bin/{name}": CONTROL_PLANE / name for name in ("etcd", "coredns")}
    system = (shell_layer(), layer("control-plane", tools | launchers))
    variables = ["KUBERNETES_BIN=/kind/bin"]
    images = {name: image(*system, Cmd=[name], Env=variables) for name in (*COMPONENTS, "etcd")}
    images["coredns"] = image(*system, Entrypoint=["coredns"], Env=variables)
    images["pause"] = image(layer("pause", {"pause": root / "usr/bin/catatonit"}), Entrypoint=["/pause", "-P"])
    references = run([program("kubeadm"), "config", "images", "list", f"--kubernetes-version={VERSION}"]).split()
    return {reference: images[reference.rpartition("/")[2].partition(":")[0]] for reference in references}
