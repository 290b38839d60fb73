"""A stand-in for GitHub's release files and raw files, as a folder."""

from devenv.config import trains
from devenv.model.controllers import ALL, IRSO

REPOSITORIES = {
    "bmo": "metal3-io/baremetal-operator",
    "capm3": "metal3-io/cluster-api-provider-metal3",
    "ipam": "metal3-io/ip-address-manager",
    "capi": "kubernetes-sigs/cluster-api",
    "irso": "metal3-io/ironic-standalone-operator",
}
NEWEST = trains.pins()[trains.newest()]


def put(folder, project, path, content):
    (file := folder / REPOSITORIES[project] / path).parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)


def metadata(tag):
    return f"releaseSeries:\n- {{major: 1, minor: {trains.series_of(tag)[1]}, contract: v1beta2}}\n"


def go_mod(bmo, ipam, capi):
    return f"""module github.com/metal3-io/cluster-api-provider-metal3

require (
\tgithub.com/metal3-io/baremetal-operator/apis {bmo}
\tgithub.com/metal3-io/cluster-api-provider-metal3/api v0.0.0
\tgithub.com/metal3-io/ip-address-manager/api {ipam} // indirect
\tsigs.k8s.io/cluster-api {capi}
\tsigs.k8s.io/cluster-api/test v1.1.1
)
"""


def release(folder, manifest=lambda controller: "", **tags):
    """One release of each project that is named. CAPM3's is built with the others, if they are named too."""
    for controller in *ALL, IRSO:
        if tag := tags.get(controller.project):
            put(folder, controller.project, f"releases/download/{tag}/{controller.asset}", manifest(controller))
            put(folder, controller.project, f"releases/download/{tag}/metadata.yaml", metadata(tag))
    if tags.keys() >= {"capm3", "bmo", "ipam", "capi"}:
        put(folder, "capm3", f"raw/{tags['capm3']}/go.mod", go_mod(tags["bmo"], tags["ipam"], tags["capi"]))


def next_patch(tag, by=1):
    series, _, patch = tag.rpartition(".")
    return f"{series}.{int(patch) + by}"
