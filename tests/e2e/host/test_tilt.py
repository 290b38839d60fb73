"""CAPM3's own Tiltfile, run by the real Tilt on a tilt lab's settings."""

import json
import shutil

from devenv.config.trains import pins
from tests.support import published_train
from tests.support.labs import SHARED
from tests.support.rig.programs import program

# In place of what the Tiltfile downloads or builds: Cluster API's manifest, two tools, and an extension.
STAND_INS = {
    "bin/curl": f'echo "$2" >/tmp/capm3/asked; zcat {SHARED}/upstream/manifests/capi-core-*.gz | sed "/^---/q"',
    "bin/make": ":",
    "hack/tools/bin/envsubst": "exec cat",
    "hack/tools/remove_sec_ctx.py": "exec cat",
    "hack/tools/bin/kustomize": 'exec {kustomize} "$@"',
}
EXTENSIONS = {
    "tilt.d/extensions": "v1alpha1.extension_repo(name='default', url='file:///tmp/capm3/extensions')",
    "extensions/cert_manager/Tiltfile": "def deploy_cert_manager(version):\n    local('touch cert-manager-' + version)",
}


def test_a_tilt_lab_needs_a_checkout(lab):
    lab.set(BOOTSTRAP_CLUSTER="tilt", CAPM3PATH="/tmp/absent")
    assert "there is no /tmp/absent/Tiltfile" in lab.run("up", status=2).stderr


@published_train.needs_programs
def test_tilt_accepts_the_settings(lab):
    checkout = lab.file("/tmp/capm3")
    shutil.rmtree(checkout, ignore_errors=True)
    shutil.copytree(published_train.CONTROLLERS / "cluster-api-provider-metal3", checkout)
    scripts = {name: f"#!/bin/sh\n{text.format(kustomize=program('kustomize'))}" for name, text in STAND_INS.items()}
    for name, text in (scripts | EXTENSIONS).items():
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).write_text(f"{text}\n")
        (checkout / name).chmod(0o755)
    program("tilt")
    lab.set(BOOTSTRAP_CLUSTER="tilt", CAPM3PATH="/tmp/capm3", CAPM3RELEASEBRANCH=published_train.TRAIN)
    assert lab.up()["ready"]
    assert "capm3-control-plane" in lab.containers()

    script = "cd /tmp/capm3; PATH=$PWD/bin:$PATH TILT_DISABLE_ANALYTICS=1 tilt alpha tiltfile-result"
    result = json.loads(lab.run("exec", "--", "sh", "-c", script).stdout)
    assert {"capm3_binary", "capm3_controller"} <= {manifest["Name"] for manifest in result["Manifests"]}
    assert f"/download/{pins()[published_train.TRAIN]['capi']}/" in (checkout / "asked").read_text()
    assert (checkout / f"cert-manager-{pins()[published_train.TRAIN]['cert_manager']}").exists()
    lab.run("down")
    assert not (checkout / "tilt-settings.json").exists()
