"""The node image: Debian with cloud-init, containerd, kubeadm and the control plane's images."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from devenv.backends import tools
from devenv.backends.boot_images import disks, node_containers
from devenv.backends.boot_images.agent import PYTHON
from devenv.backends.boot_images.debian import SUITE, Debian, loader_of, prune, read_list
from devenv.backends.boot_images.initramfs import STORAGE_MODULES, initramfs_inputs, pack_initramfs
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.checksums import digest_of
from devenv.backends.commands import Argv, run
from devenv.config.areas.images import BUILT_IMAGE, BUILT_KUBERNETES, raw_name_of
from devenv.engine import scope
from devenv.resources import VM_SETUP

INPUTS = VM_SETUP / "node"
LABEL = "devenv-node"
# kubeadm needs etcd 3.5 or later, which neither conda-forge nor Debian 12 has.
ETCD_SUITE = "trixie"
ON_THE_PATH = "kubeadm", "kubelet", "kubectl"
IN_CONTAINERS = "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "coredns"
CNI_PLUGINS = "host-local", "loopback", "portmap", "ptp"
# What the packages' scripts would have linked.
LINKS = {
    "usr/bin/awk": "mawk",
    "usr/bin/which": "which.debianutils",
    "etc/profile": "../usr/share/base-files/profile",
    "var/run": "../run",
    "etc/resolv.conf": "../run/systemd/resolve/stub-resolv.conf",
    **{f"usr/sbin/{name}": "xtables-nft-multi" for name in node_containers.IPTABLES},
}
FREE_BYTES = 64 * disks.MIB  # Enough until cloud-init has grown the file system.


def built_node_image(cache: Path) -> Artifact:
    """Holds BUILT_IMAGE, its raw form and a .sha256sum of each."""
    debian = Debian(cache)
    code = (Path(str(module)) for module in (__file__, disks.__file__, node_containers.__file__))
    programs = (tools.pinned_program(name, cache).path.parts[-3] for name in (*ON_THE_PATH, *IN_CONTAINERS))
    inputs = fingerprint(debian.artifact.path.name, initramfs_inputs(), INPUTS, *code, *programs)
    return Artifact("the node image", cache / "boot-images" / f"node-{inputs}", partial(_build, debian, cache))


def _build(debian: Debian, cache: Path, path: Path) -> None:
    debian.artifact.ensure()
    image, raw = path / BUILT_IMAGE, path / raw_name_of(BUILT_IMAGE)
    with tempfile.TemporaryDirectory(dir=path) as folder:
        work = Path(folder)
        scope.activity("unpacking Debian's packages")
        _unpack(debian, system := work / "system", work)
        scope.activity("adding Kubernetes")
        _add_kubernetes(debian, system, work, cache)
        _complete(debian, system)
        scope.activity("making the disk")
        _make_disk(debian, system, work, raw)
    debian.run("qemu-img", "convert", "-f", "raw", "-O", "qcow2", raw, image)
    for file in image, raw:
        file.with_name(f"{file.name}.sha256sum").write_text(digest_of(file, "sha256") + "\n")


def _unpack(debian: Debian, system: Path, work: Path) -> None:
    from devenv.backends.boot_images.mirror import Suite

    suite, unwanted = Suite(SUITE), set(read_list(INPUTS / "unwanted-packages.txt"))
    suite.unpack(suite.with_dependencies(read_list(INPUTS / "packages.txt")) - unwanted, system)
    Suite(ETCD_SUITE).unpack(["etcd-server"], work / "etcd")
    shutil.copytree(debian.boot / "lib/modules", system / "lib/modules", symlinks=True)
    shutil.copy(debian.boot / f"boot/config-{debian.kernel_release}", system / "boot")  # kubeadm checks it.
    node_containers.copy_files(INPUTS / "files", system)


def _add_kubernetes(debian: Debian, system: Path, work: Path, cache: Path) -> None:
    (programs := system / node_containers.PROGRAMS[1:]).mkdir(parents=True)
    for name in *ON_THE_PATH, *IN_CONTAINERS:
        shutil.copy(tools.pinned_program(name, cache).ensure(), programs)
    for name in ON_THE_PATH:
        (system / "usr/bin" / name).symlink_to(f"{node_containers.PROGRAMS}/{name}")
    shutil.copy(work / "etcd/usr/bin/etcd", programs)
    for folder in "opt/cni/bin", "etc/cni/net.d", "etc/kubernetes/manifests":
        (system / folder).mkdir(parents=True, exist_ok=True)
    for name in CNI_PLUGINS:
        shutil.copy(system / "usr/lib/cni" / name, system / "opt/cni/bin")

    listing = "config", "images", "list", f"--kubernetes-version={BUILT_KUBERNETES}"
    references = run([programs / "kubeadm", *listing]).split()
    busybox, archive = debian.boot / "bin/busybox", programs.with_name("images.tar")
    node_containers.write_images(system, busybox, references, work / "container", archive)
    config, pause = system / "etc/containerd/config.toml", next(one for one in references if "/pause:" in one)
    config.write_text(config.read_text().replace("@PAUSE@", pause))
    config.with_name("runtime-spec.json").write_text(node_containers.runtime_spec(system))


def _complete(debian: Debian, system: Path) -> None:
    """What the packages' scripts would have done, as far as the first boot does not do it."""
    prune(system, read_list(INPUTS / "unwanted-files.txt"))
    debian.index_modules(system)
    for name, target in LINKS.items():
        (system / name).symlink_to(target)
    (system / "etc/machine-id").touch()
    authorities = sorted(system.glob("usr/share/ca-certificates/*/*.crt"))
    (system / "etc/ssl/certs/ca-certificates.crt").write_bytes(b"".join(map(Path.read_bytes, authorities)))
    libraries = system / f"usr/lib/python{PYTHON}", system / "usr/lib/python3", system / "usr/share/netplan"
    options = "-q", "-j0", "-s", str(system), "-p", "/", "--invalidation-mode", "unchecked-hash"
    debian.run(f"python{PYTHON}", "-I", "-B", "-m", "compileall", *options, *libraries)
    run([system / "sbin/ldconfig", "-r", system])


def _make_disk(debian: Debian, system: Path, work: Path, raw: Path) -> None:
    modules, initrd = [*read_list(STORAGE_MODULES), "crc32c_generic", "ext4", "nvme"], work / "initrd"
    pack_initramfs(debian, work / "initramfs", init=INPUTS / "init", modules=modules, output=initrd)
    entries = list(system.rglob("*"))
    used = sum(entry.lstat().st_size + 4096 for entry in entries)
    mebibytes = (used * 103 // 100 + FREE_BYTES) // disks.MIB
    disks.make_bootable_disk(debian, raw, initrd, INPUTS / "grub.cfg", mebibytes * disks.MIB)
    options = "-q", "-F", "-t", "ext4", "-L", LABEL, "-m", "0", "-i", "32768", "-J", "size=16"
    argv: Argv = [system / "sbin/mke2fs", *options, "-E", f"offset={disks.ROOT_START},nodiscard", "-d", system]
    run([*loader_of(system), *argv, raw, f"{mebibytes}M"], env={"MKE2FS_CONFIG": f"{system}/etc/mke2fs.conf"})
    # mke2fs copies each file's owner, who is the user that runs the build.
    names = ["/", *(f"/{entry.relative_to(system)}" for entry in entries)]
    script = "".join(f'set_inode_field "{name}" {field} 0\n' for name in names for field in ("uid", "gid"))
    debugfs: Argv = [system / "sbin/debugfs", "-w", "-f", "-", f"{raw.name}?offset={disks.ROOT_START}"]
    run([*loader_of(system), *debugfs], stdin=script, cwd=raw.parent)
