"""A real API server checks the manifests of every train against the real CRDs."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest
import yaml

from devenv.config.trains import pins
from tests.support import metal3_controllers
from tests.support.labs import SHARED, eventually, needs_shared
from tests.support.workload import RICH, VARIANTS, rendered, rendered_text

KINDS = {"Cluster", "MachineDeployment", "KubeadmControlPlane", "KubeadmConfigTemplate", "IPPool"}
KINDS |= {"Metal3Cluster", "Metal3DataTemplate", "Metal3MachineTemplate"}
PROJECTS = {"capi": "CAPIPATH", "capm3": "CAPM3PATH", "ipam": "IPAMPATH"}


def install(lab, texts):
    """Those that the manifests use, without their conversions, which only the controllers can do."""
    if getattr(lab, "installed", None) == texts:
        return
    lab.installed = None
    documents = (item for text in texts for item in yaml.load_all(text, yaml.CSafeLoader) if item)
    crds = [item for item in documents if item["kind"] == "CustomResourceDefinition"]
    crds = [crd for crd in crds if crd["spec"]["names"]["kind"] in KINDS]
    assert len(crds) == len(KINDS)
    for crd in crds:
        crd["spec"].pop("conversion", None)
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": crds})
    lab.kubectl("delete", "--ignore-not-found", "-f-", stdin=listed)
    lab.kubectl("create", "-f-", stdin=listed)
    wait = "wait", "--for=condition=Established", "--timeout=300s", "-f-"
    eventually(lambda: not lab.kubectl(*wait, stdin=listed, status=None).returncode)  # It fails on no conditions yet.
    lab.installed = texts


def objections(lab, text):
    def try_out():
        done = lab.kubectl("apply", "--server-side", "--dry-run=server", "-f-", stdin=text, status=None)
        return "no matches for kind" not in done.stderr and done

    done = eventually(try_out)
    return done.stderr if done.returncode else ""


@pytest.fixture
def api(fake_lab):
    manifests = sorted((SHARED / "upstream/manifests").glob("*.yaml.gz"))
    wanted = [path for path in manifests if path.name.startswith(("cap", "ipam"))]
    install(fake_lab, [gzip.decompress(path.read_bytes()) for path in wanted])
    return fake_lab


@needs_shared
@pytest.mark.parametrize("train", pins())
def test_every_train_passes(api, tmp_path, train):
    assert objections(api, rendered_text(tmp_path, CAPM3RELEASEBRANCH=train, **RICH)) == ""


@needs_shared
@pytest.mark.parametrize("variant", [name for name, settings in VARIANTS.items() if settings is not RICH])
def test_every_shape_of_lab_passes(api, tmp_path, variant):
    assert objections(api, rendered_text(tmp_path, **VARIANTS[variant])) == ""


@needs_shared
def test_the_other_versions_spelling_would_not(api, tmp_path):
    template = rendered(tmp_path)["Metal3MachineTemplate", "test1-workers"]
    template["apiVersion"] = template["apiVersion"].replace("v1beta2", "v1beta1")
    assert "diskFormat" in objections(api, json.dumps(template))


def crds_at(checkout, ref):
    def git(*arguments):
        return subprocess.run(["git", "-C", checkout, *arguments], capture_output=True, text=True)

    # The checkout may be older than the pinned patch, and a series keeps its API.
    series = git("-c", "versionsort.suffix=-", "tag", "--sort=-v:refname", "--list", f"{ref.rpartition('.')[0]}.*")
    ref = next(iter(series.stdout.split()), f"origin/{ref}")
    if (listing := git("ls-tree", "-r", "--name-only", ref)).returncode:
        pytest.skip(f"{checkout} does not have {ref}")
    names = {f"{kind.lower()}s.yaml" for kind in KINDS}
    for path in listing.stdout.splitlines():
        if "config/crd/bases/" in path and not path.startswith("test/") and path.rpartition("_")[2] in names:
            yield git("show", f"{ref}:{path}").stdout


@pytest.mark.skipif(not metal3_controllers.FOLDER, reason=metal3_controllers.WHY_NOT)
@pytest.mark.parametrize("train", pins())
def test_every_train_passes_the_crds_of_its_own_releases(fake_lab, tmp_path, train):
    checkouts = {
        project: Path(metal3_controllers.FOLDER, metal3_controllers.CHECKOUTS[name])
        for project, name in PROJECTS.items()
    }
    install(fake_lab, [text for name, path in checkouts.items() for text in crds_at(path, pins()[train][name])])
    assert objections(fake_lab, rendered_text(tmp_path, CAPM3RELEASEBRANCH=train, **RICH)) == ""
