"""Debian's packages: installed on the host, unpacked from the next release, or made into a root file system."""

import shutil
import subprocess
import tomllib

from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.commands import run
from tests.support.rig.paths import BUILDS, DATA

PACKAGES = tomllib.loads((DATA / "packages.toml").read_text())
LEFT_OUT = ("/usr/share/doc/*", "/usr/share/man/*", "/usr/share/locale/*", "/usr/share/info/*")


def install_host_packages():
    query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *PACKAGES["host"]]
    known = subprocess.run(query, capture_output=True, text=True, check=False).stdout.splitlines()
    if missing := [name for name in PACKAGES["host"] if f"{name} installed" not in known]:
        apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=600"]
        run([*apt, "update"])
        install = [*apt, "install", "--no-install-recommends", "--no-upgrade", *missing]
        run(install, env={"DEBIAN_FRONTEND": "noninteractive"}, timeout=1800)


def newer_packages():
    """A folder with the files of the packages that come from Debian 13."""
    return Artifact(
        "Debian 13's packages", BUILDS / f"trixie-{fingerprint(*PACKAGES['newer'])}", _unpack_newer
    ).ensure()


def package_files(*names):
    """The files of these packages, and of all that they need and this host lacks, for a machine to install."""

    def download(folder):
        options = ["--download-only", "--reinstall", "--no-install-recommends", f"-oDir::Cache::archives={folder}"]
        (folder / "partial").mkdir()
        run(["apt-get", "-qq", "-oAPT::Sandbox::User=root", "install", *options, *names], timeout=1800)

    folder = Artifact(" ".join(names), BUILDS / f"debs-{fingerprint(*names)}", download).ensure()
    return sorted(folder.glob("*.deb"))


def root_file_system():
    """A Debian 12 system with the packages of every layer."""
    packages = sorted(name for layer in PACKAGES["layers"].values() for name in layer)

    def build(folder):
        options = [f"--dpkgopt=path-exclude={pattern}" for pattern in LEFT_OUT] + ["--dpkgopt=force-unsafe-io"]
        bootstrap = ["mmdebstrap", "--variant=apt", f"--include={','.join(packages)}", *options]
        run(["unshare", "--mount", *bootstrap, "bookworm", folder / "root", mirror()], timeout=1800)

    return Artifact("a Debian system", BUILDS / f"debian-{fingerprint(*packages, *LEFT_OUT)}", build).ensure() / "root"


def files_of(root, packages):
    """The files that the packages brought, relative to the root, where they lie now that /usr is merged."""
    listed = run(["dpkg-query", f"--admindir={root}/var/lib/dpkg", "--listfiles", *packages]).splitlines()
    names = (f"usr{name}" if name.startswith(("/bin/", "/sbin/", "/lib/")) else name[1:] for name in listed)
    return {name for name in names if (root / name).is_file() and not (root / name).is_symlink()}


def mirror():
    """The mirror that this machine's apt uses."""
    targets = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    if not run(targets):
        run(["apt-get", "-qq", "update"])
    return run(targets).split()[0]


def _unpack_newer(folder):
    state = folder / "apt"
    for name in ("lists/partial", "cache/archives/partial", "parts"):
        (state / name).mkdir(parents=True)
    (state / "status").touch()
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (state / "sources.list").write_text(f"deb [signed-by={keyring}] {mirror()} trixie main\n")
    settings = {
        "APT::Sandbox::User": "root",
        "Acquire::Languages": "none",
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": state / "parts",
        "Dir::State::Lists": state / "lists",
        "Dir::State::Status": state / "status",
        "Dir::Cache": state / "cache",
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    run([*apt, "update"])
    run([*apt, "download", *PACKAGES["newer"]], cwd=state)
    for package in state.glob("*.deb"):
        run(["dpkg-deb", "--extract", package, folder])
    shutil.rmtree(state)
