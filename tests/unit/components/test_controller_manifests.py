import gzip
import json

import pytest

from devenv.components.controllers.expansion import clusterctl_variables, expand, names_in
from devenv.components.controllers.parsing import parse
from devenv.errors import UsageError
from devenv.model.controllers_manifest import Manifest
from tests.support.labs import SHARED, needs_shared


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("${SET} ${ SET }", "yes yes"),
        ("${SET:=no} ${UNSET:=:8443} ${UNSET:-a} ${UNSET=b}", "yes :8443 a b"),
        ("${EMPTY:=default}${EMPTY}", "default"),
        ("${UNSET:=${SET}}", "yes"),
        ("$SET $(SET) ^a$ $${SET}", "$SET $(SET) ^a$ ${SET}"),
    ],
)
def test_variables_expand_as_in_clusterctl(text, expanded):
    assert expand(text, {"SET": "yes", "EMPTY": ""}) == expanded


def test_a_variable_without_a_value_is_named():
    assert names_in("${A:=${B}} $${C}") == {"A", "B"}
    with pytest.raises(UsageError, match="A, B"):
        expand("${B} ${A}", {})


def test_a_broken_clusterctl_file_is_named(settings, tmp_path):
    (tmp_path / "clusterctl.yaml").write_text("a: [")
    with pytest.raises(UsageError, match=r"clusterctl\.yaml is not valid YAML"):
        clusterctl_variables(settings(CAPI_CONFIG_DIR=tmp_path))


@needs_shared
@pytest.mark.parametrize("name", ["bmo", "capi-core", "capi-bootstrap", "capi-control-plane", "capm3", "ipam"])
def test_upstream_manifests_become_processes(name):
    (path,) = (SHARED / "upstream/manifests").glob(f"{name}-v*.yaml.gz")
    manifest = Manifest(parse(expand(gzip.decompress(path.read_bytes()).decode(), {})))
    objects = manifest.applicable("https://127.0.0.1:1", "bundle")
    assert not {"Deployment", "Certificate", "Issuer"} & {item["kind"] for item in objects}
    assert '"clientConfig": {"url": "https://127.0.0.1:1/' in (text := json.dumps(objects))
    assert '"clientConfig": {"service"' not in text
    assert manifest.service_account in [item["metadata"]["name"] for item in manifest.of_kind("ServiceAccount")]
    arguments = manifest.arguments({"webhook-port": "1"})
    assert [word for word in arguments if "webhook-port" in word or "leader" in word] == ["--webhook-port=1"]
