"""The user's flags for a controller, and the folders whose edits a watch must see."""

import pytest
import yaml

from devenv import Lab
from devenv.components.controllers import diagnostics, neighbours
from devenv.errors import UsageError
from devenv.labs.host.controllers.arguments import with_arguments
from devenv.model.controllers import CAPM3

MANIFEST = """kind: ConfigMap
data:
  args: untouched
---
kind: Deployment
spec:
  template:
    spec:
      containers:
      - {}name: manager
        env:
        - value: "${{FLAG:=true}}"
---
kind: Service
"""


@pytest.mark.parametrize(
    ("written", "given"),
    [
        (
            "args:\n        - --a=${A:=1}\n        - --long=one\n          two\n        ",
            ["--a=${A:=1}", "--long=one two"],
        ),
        ("args: [--a]\n        ", ["--a"]),
        ("args: []\n        ", []),
        ("", []),
    ],
)
def test_a_providers_deployment_gets_them_last_and_its_variables_keep_their_quotes(written, given):
    text = with_arguments(MANIFEST.format(written), ["--v=4", 'a "b": c'])
    before, deployment, after = yaml.safe_load_all(text)
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    assert (container["name"], container["args"]) == ("manager", [*given, "--v=4", 'a "b": c'])
    assert '"${FLAG:=true}"' in text
    assert (before["data"], after) == ({"args": "untouched"}, {"kind": "Service"})


@pytest.mark.parametrize("text", ["v=4", "--v='4", "--webhook-port=1", "-health-addr :1", "-- --v=4"])
def test_what_is_no_flag_or_is_devenvs_own_is_refused(tmp_path, text):
    with pytest.raises(UsageError, match="CAPM3_ARGS"):
        Lab("flags", environ={"HOME": str(tmp_path)}, CAPM3_ARGS=text).env()


def test_without_tls_there_is_no_profiler():
    arguments = ["--insecure-diagnostics=false", "--insecure-diagnostics"]
    assert diagnostics.addresses(CAPM3, 1, arguments) == ("http://127.0.0.1:1/metrics", None)
    assert diagnostics.addresses(CAPM3, 1, arguments[:1])[1] == "https://127.0.0.1:1/debug/pprof"


@pytest.mark.parametrize(
    ("file", "text"),
    [("mine/go.mod", "// A comment\nreplace a.test/b => ../other\n"), ("go.work", "use (\n\t./mine\n\t./other\n)\n")],
)
def test_an_edit_to_a_module_beside_the_checkout_counts(tmp_path, file, text):
    for name in "mine", "other", "unused":
        (tmp_path / name).mkdir()
    (tmp_path / file).write_text(text)
    before = neighbours.revision(tmp_path / "mine")
    (tmp_path / "unused/new.go").touch()
    assert neighbours.revision(tmp_path / "mine") == before
    (tmp_path / "other/new.go").touch()
    assert neighbours.revision(tmp_path / "mine") != before
