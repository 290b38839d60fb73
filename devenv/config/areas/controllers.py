import re
import shlex
from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Predicate
from pydantic import BeforeValidator

from devenv.config import trains
from devenv.config.declaring import TRAINS, Area, derived, derived_path, setting, switch
from devenv.config.features import EMBEDDED, HOST_LAB, IRSO, Draft, Feature
from devenv.config.values import Allowed, Registry, Repository, SearchPath, Text, Version, Word, matching

ApiVersion = Literal["v1beta1", "v1beta2"]
Train = Annotated[
    str,
    BeforeValidator(lambda name: re.sub(r"^v?(?=\d)", "release-", name.lower())),
    matching(r"main|release-\d{1,3}\.\d{1,3}"),
    Predicate(lambda name: (trains.series_of(name) or trains.OLDEST) >= trains.OLDEST),
    Allowed("main, or release-1.11 or later"),
]


# devenv gives these flags itself, and finds a controller by them.
OUR_FLAGS = "webhook-port", "webhook-cert-dir", "health-addr", "metrics-addr", "diagnostics-address"


def _are_flags(text: str) -> bool:
    try:
        words = shlex.split(text)
    except ValueError:
        return False
    names = [word.lstrip("-").partition("=")[0] for word in words if word.startswith("-")]
    return all(word.startswith("-") for word in words[:1]) and all(names) and not set(names) & set(OUR_FLAGS)


Flags = Annotated[
    str,
    matching(r"[^\x00-\x1f]*"),
    Predicate(_are_flags),
    Allowed(f"flags, quoted as in a shell, other than {', '.join(f'--{name}' for name in OUR_FLAGS)}"),
]


def _github(repository: str) -> str:
    return f"https://github.com/{repository}.git"


def _clone_url(base_url: str, project: str, feature: Feature | None = None) -> str:
    meaning = f"Where to clone {project} from"
    return derived(f"{base_url} on GitHub", lambda s: _github(getattr(s, base_url.lower())), meaning, feature)


def capi_of(s: Draft) -> str:
    """The release or series of Cluster API. It is empty if that comes from a branch or a checkout."""
    if s.capi_nightly_build or s.capibranch or s.capi_run_local or s.build_capi_locally or s.capicommit != "HEAD":
        return ""
    return str(s.capirelease or s.capi_release_prefix or trains.pinned(s.pins, "capi"))


class ControllerSettings(Area):
    """Controllers"""

    devenv_controllers: Literal["auto", "none", "bmo", "all"] = setting(
        "auto", "Which controllers run (`--controllers`); auto means all, if devenv can get them"
    )
    capm3releasebranch: Train = derived(
        f"{trains.newest()} for a new lab, or that of a release, branch or CAPM3 checkout that you name",
        lambda s: s.pins["name"],
        "The release train: versions that belong together",
    )
    capm3release: Version | None = setting(None, "Version of CAPM3", unset=TRAINS)
    ipamrelease: Version | None = setting(None, "Version of IPAM", unset=TRAINS)
    bmorelease: Version | None = setting(None, "Version of BMO", unset=TRAINS)
    irsorelease: Version | None = setting(None, "Version of IrSO", IRSO, unset=TRAINS)
    cert_manager_release: Version | None = setting(None, "Version of cert-manager", HOST_LAB, unset=TRAINS)
    capirelease: Version | None = setting(None, "Version of Cluster API and clusterctl", unset=TRAINS)
    capi_release_prefix: Word | None = setting(None, "Release series of Cluster API, such as `v1.14.`", unset=TRAINS)
    capi_nightly_build: bool = setting(False, "Use Cluster API's nightly build")
    capi_version: ApiVersion = setting("v1beta2", "API version of Cluster API's objects")
    capm3_version: ApiVersion | None = setting(None, "API version of CAPM3's objects", unset=TRAINS)
    devenv_kubectl_url: Text = setting(
        "https://dl.k8s.io/release",
        "Server that has the kubectl which CAPM3's suite needs",
        HOST_LAB,
    )
    devenv_releases_url: Text = setting("https://github.com", "Server or folder that holds the releases' manifests")
    devenv_capi_registry: Registry = setting("registry.k8s.io/cluster-api", "Where Cluster API's images come from")

    bmo_binary: Path | None = setting(None, "Run BMO from this binary", EMBEDDED)
    capm3_binary: Path | None = setting(None, "Run CAPM3 from this binary", EMBEDDED)
    ipam_binary: Path | None = setting(None, "Run IPAM from this binary", EMBEDDED)
    capi_binary: Path | None = setting(None, "Run Cluster API from this binary", EMBEDDED)
    cabpk_binary: Path | None = setting(None, "Run the kubeadm bootstrap provider from this binary", EMBEDDED)
    kcp_binary: Path | None = setting(None, "Run the kubeadm control plane provider from this binary", EMBEDDED)
    bmo_args: Flags | None = setting(None, "More flags for BMO, such as `--dev`")
    capm3_args: Flags | None = setting(None, "More flags for CAPM3, such as `--v=4`")
    ipam_args: Flags | None = setting(None, "More flags for IPAM")
    capi_args: Flags | None = setting(None, "More flags for Cluster API")
    cabpk_args: Flags | None = setting(None, "More flags for the kubeadm bootstrap provider")
    kcp_args: Flags | None = setting(None, "More flags for the kubeadm control plane provider")
    bmo_run_local: bool = setting(False, "Build BMO from BMOPATH and run it as a process")
    capm3_run_local: bool = setting(False, "Build CAPM3 from CAPM3PATH and run it as a process")
    ipam_run_local: bool = setting(False, "Build IPAM from IPAMPATH and run it as a process")
    capi_run_local: bool = setting(False, "Build Cluster API from CAPIPATH and run it as a process")


class CheckoutSettings(Area):
    """Checkouts"""

    gopath: SearchPath = derived_path("~/go", "Go workspace that holds the default M3PATH")
    m3path: Path = derived_path("$GOPATH/src/github.com/metal3-io", "Folder of your checkouts")
    bmoreleasebranch: Word | None = setting(None, "Default of BMOBRANCH")

    bmopath: Path = derived_path("$M3PATH/baremetal-operator", "Checkout of BMO")
    bmo_base_url: Word = setting("metal3-io/baremetal-operator", "BMO's repository on GitHub")
    bmorepo: Repository = _clone_url("BMO_BASE_URL", "BMO")
    bmobranch: Word | None = derived(TRAINS, lambda s: s.bmoreleasebranch, "Branch or tag of BMO")
    bmocommit: Word = setting("HEAD", "Commit of BMO")
    build_bmo_locally: bool = switch(False, "Build BMO's image from its checkout", HOST_LAB)

    capm3path: Path = derived_path("$M3PATH/cluster-api-provider-metal3", "Checkout of CAPM3")
    capm3_base_url: Word = setting("metal3-io/cluster-api-provider-metal3", "CAPM3's repository on GitHub")
    capm3repo: Repository = _clone_url("CAPM3_BASE_URL", "CAPM3")
    capm3branch: Word | None = setting(None, "Branch or tag of CAPM3", unset=TRAINS)
    capm3commit: Word = setting("HEAD", "Commit of CAPM3")
    build_capm3_locally: bool = switch(False, "Build CAPM3's image from its checkout", HOST_LAB)

    ipampath: Path = derived_path("$M3PATH/ip-address-manager", "Checkout of IPAM")
    ipam_base_url: Word = setting("metal3-io/ip-address-manager", "IPAM's repository on GitHub")
    ipamrepo: Repository = _clone_url("IPAM_BASE_URL", "IPAM")
    ipambranch: Word | None = setting(None, "Branch or tag of IPAM", unset=TRAINS)
    ipamcommit: Word = setting("HEAD", "Commit of IPAM")
    build_ipam_locally: bool = switch(False, "Build IPAM's image from its checkout", HOST_LAB)

    capipath: Path = derived_path("$M3PATH/cluster-api", "Checkout of Cluster API")
    capi_base_url: Word = setting("kubernetes-sigs/cluster-api", "Cluster API's repository on GitHub")
    capirepo: Repository = _clone_url("CAPI_BASE_URL", "Cluster API")
    capibranch: Word | None = setting(None, "Branch or tag of Cluster API", unset=TRAINS)
    capicommit: Word = setting("HEAD", "Commit of Cluster API")
    build_capi_locally: bool = switch(False, "Build Cluster API's image from its checkout", HOST_LAB)

    irsopath: Path = derived_path("$M3PATH/ironic-standalone-operator", "Checkout of IrSO", IRSO)
    irso_base_url: Word = setting("metal3-io/ironic-standalone-operator", "IrSO's repository on GitHub", IRSO)
    irsorepo: Repository = _clone_url("IRSO_BASE_URL", "IrSO", IRSO)
    irsobranch: Word | None = setting(None, "Branch or tag of IrSO", IRSO, unset=TRAINS)
    irsocommit: Word = setting("HEAD", "Commit of IrSO", IRSO)
    build_irso_locally: bool = switch(False, "Build IrSO's image from its checkout", IRSO)

    ironic_image_path: Path = setting(Path("/tmp/ironic-image"), "Checkout of ironic-image", HOST_LAB)
    ironic_image_repo: Repository = setting(_github("metal3-io/ironic-image"), "Git URL of ironic-image", HOST_LAB)
    ironic_image_branch: Word = setting("main", "Branch or tag of ironic-image", HOST_LAB)
    ironic_image_commit: Word = setting("HEAD", "Commit of ironic-image", HOST_LAB)
    build_ironic_image_locally: bool = switch(False, "Build Ironic's image from its checkout", HOST_LAB)
    ironic_from_source: bool = switch(False, "Build Ironic's image with IRONIC_SOURCE and SUSHY_SOURCE in it", HOST_LAB)
