"""The container images inside the node image.

They are small, because Kubernetes' programs are not in them: every container finds those in PROGRAMS. An emulated
machine would take minutes to unpack real copies, and unpacking them during the build would take root.
"""

import hashlib
import io
import json
import re
import shutil
import tarfile
from collections.abc import Iterable
from pathlib import Path

from devenv.backends.boot_images.debian import loader_of
from devenv.backends.commands import SYSTEM_PATH, run
from devenv.resources import VM_SETUP

FILES = VM_SETUP / "node/container"
PROGRAMS = "/opt/kubernetes/bin"
TOOLBOX = "localhost/devenv/toolbox:1"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
# mawk is there for libm, which some of iptables' extensions load.
OF_DEBIAN = "usr/sbin/xtables-nft-multi", "usr/sbin/nft", "usr/sbin/conntrack", "usr/bin/mawk"
IPTABLES = [f"{name}{suffix}" for name in ("iptables", "ip6tables") for suffix in ("", "-save", "-restore")]
ENTRY_POINTS = {"pause": ["catatonit", "-P"], "coredns": ["coredns"]}


def write_images(system: Path, busybox: Path, references: Iterable[str], scratch: Path, archive: Path) -> None:
    """A docker-archive with TOOLBOX and kubeadm's `references`, which all have the same files."""
    _fill(scratch, system, busybox)
    with tarfile.open(fileobj=(layer := io.BytesIO()), mode="w") as files:
        files.add(scratch, ".", filter=_as_roots)
    digest = hashlib.sha256(layer.getvalue()).hexdigest()
    members, manifest = {f"{digest}.tar": layer.getvalue()}, []
    for reference in TOOLBOX, *references:
        name = reference.rpartition("/")[2].partition(":")[0]
        variables = [f"PATH={SYSTEM_PATH}:{PROGRAMS}", f"KUBERNETES_BIN={PROGRAMS}", "GOGC=400"]
        config = {
            "architecture": "amd64",
            "os": "linux",
            "config": {"Env": variables, "Entrypoint": ENTRY_POINTS.get(name), "Labels": {"name": name}},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        }
        members[f"{name}.json"] = json.dumps(config).encode()
        manifest.append({"Config": f"{name}.json", "RepoTags": [reference], "Layers": [f"{digest}.tar"]})
    with tarfile.open(archive, "w") as whole:
        for name, content in (members | {"manifest.json": json.dumps(manifest).encode()}).items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            whole.addfile(entry, io.BytesIO(content))


def runtime_spec(system: Path) -> str:
    """containerd's own defaults for a container, with a mount of PROGRAMS."""
    spec = json.loads(run([*loader_of(system), system / "usr/bin/ctr", "oci", "spec"]))
    spec["mounts"].append({"destination": PROGRAMS, "source": PROGRAMS, "type": "bind", "options": ["rbind", "ro"]})
    del spec["process"]["rlimits"]
    return json.dumps(spec)


def copy_files(source: Path, root: Path) -> None:
    """Without their modes, which in a checkout depend on the umask of whoever cloned it."""
    for file in (path for path in source.rglob("*") if path.is_file()):
        (copy := root / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def _fill(root: Path, system: Path, busybox: Path) -> None:
    copy_files(FILES, root)
    for script in (root / "usr/local/bin").iterdir():
        script.chmod(0o755)
    for folder in "bin", "etc", "lib64", "tmp", "usr/bin", "usr/sbin":
        (root / folder).mkdir()
    (root / "tmp").chmod(0o1777)
    shutil.copytree(system / LIBRARIES / "xtables", root / LIBRARIES / "xtables", symlinks=True)
    for program in OF_DEBIAN:
        listing = run([*loader_of(system), "--list", system / program])
        for library in re.findall(r"^\s*lib\S+ => (.+) \(0x", listing, re.MULTILINE):
            shutil.copy(library, root / LIBRARIES)
        shutil.copy(system / program, root / program)
    shutil.copy(loader_of(system)[0], root / "lib64")
    shutil.copy(system / "etc/protocols", root / "etc")
    for static in busybox, system / "usr/bin/catatonit":
        shutil.copy(static, root / "bin")
    for name in {*run([busybox, "--list"]).split()} - {"busybox"}:
        (root / "bin" / name).symlink_to("busybox")
    for name in IPTABLES:
        (root / "usr/sbin" / name).symlink_to("xtables-nft-multi")
    # kubeadm starts it by this path.
    (root / "usr/local/bin/kube-proxy").symlink_to(f"{PROGRAMS}/kube-proxy")


def _as_roots(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "root", "root"
    return entry
