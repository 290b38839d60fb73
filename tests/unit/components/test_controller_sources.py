import http.server
import subprocess
from dataclasses import replace

import pytest

from devenv.components.controllers.programs import PLUGIN_PACKAGE, choose_program
from devenv.components.controllers.sources import Source
from devenv.core import facts
from devenv.engine.ledger import Ledger
from devenv.errors import DevenvError, UsageError
from devenv.labs import factory
from devenv.model.controllers import BMO, CAPM3
from tests.support import widgets
from tests.support.web import serving

LOADS_THE_PLUGIN = """package main

import ("os"; "plugin")

func main() {
    if _, err := plugin.Open(os.Getenv("PROVISIONER_PLUGIN_DIR") + "/ironic-provisioner.so"); err != nil {
        panic(err)
    }
}
"""


@pytest.fixture
def repository(tmp_path):
    return widgets.checkout(tmp_path / "repository")


@pytest.fixture
def source(settings, tmp_path):
    def make(lab="one", **variables):
        chosen = settings(DEVENV_CACHE_DIR=tmp_path / "cache", **widgets.NOTHING_IN_REACH, **variables)
        ledger = Ledger.read(tmp_path / lab)
        ledger.set(facts.SETTINGS, {"DEVENV_LAB": lab})
        return Source(replace(factory.assemble(chosen, ledger).context, online=True), CAPM3)

    return make


def cloned(source):
    for change in source.ensure_cloned():
        change.apply()
    source.record()
    return source.checkout.commit


def test_a_checkout_counts_only_with_a_build_or_a_binary(source, repository):
    assert source().kind == source(CAPM3PATH=repository).kind == "release"
    assert source(CAPM3PATH=repository, CAPM3_RUN_LOCAL="true").kind == "checkout"
    assert source(CAPM3PATH=repository, CAPM3_BINARY="/bin/true").kind == "checkout"
    assert source(CAPM3_BINARY="/bin/true").kind == "release"
    assert source(CAPM3_RUN_LOCAL="true").kind == source(CAPM3BRANCH="fix").kind == "clone"


def test_a_lab_stays_on_the_commit_that_a_branch_had(source, repository):
    branch = {"CAPM3REPO": repository, "CAPM3BRANCH": "main"}
    first = cloned(source(**branch))
    second = widgets.commit(repository)
    assert cloned(source(**branch)) == first != second
    assert cloned(source("another", **branch)) == second
    repository.rename(repository.with_name("out-of-reach"))
    assert cloned(source("offline", **branch)) == second


def test_a_site_that_limits_our_rate_gives_way_to_the_recorded_version(source, repository, monkeypatch):
    class Limited(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(403, "rate limit exceeded")

    asked = []
    with serving(Limited) as server:
        url = f"{server.base}/capm3"
        branch = {"CAPM3REPO": url, "CAPM3BRANCH": "main"}
        with monkeypatch.context() as before_the_limit:
            before_the_limit.setenv("GIT_CONFIG_PARAMETERS", f"'url.{repository}.insteadOf={url}'")
            first = cloned(source(**branch))
        assert asked == []
        assert cloned(source("another", **branch)) == first
    assert asked


def test_tags_and_short_commits_are_cloned(source, repository):
    first = widgets.commit(repository)
    widgets.git(repository, "tag", "--annotate", "--message=Release", "v1.0.0")
    widgets.commit(repository)
    assert cloned(source(CAPM3REPO=repository, CAPM3BRANCH="v1.0.0")) == first
    assert cloned(source(CAPM3REPO=repository, CAPM3COMMIT=first[:9])) == first
    with pytest.raises(DevenvError, match="no branch or tag named nonsense"):
        cloned(source(CAPM3REPO=repository, CAPM3BRANCH="nonsense"))


def test_a_checkout_must_not_contradict_the_commit(source, repository):
    local = {"CAPM3PATH": repository, "CAPM3_RUN_LOCAL": "true", "CAPM3COMMIT": widgets.commit(repository)[:9]}
    source(**local).validate()
    widgets.commit(repository)
    with pytest.raises(UsageError, match="CAPM3COMMIT is"):
        source(**local).validate()


def test_a_checkout_with_a_provisioner_plugin_gets_both_built(settings, tmp_path, repository):
    (plugin := repository / PLUGIN_PACKAGE).mkdir(parents=True)
    (plugin / "plugin.go").write_text('package main\n\nvar Name = "ironic"\n')
    for source in repository.glob("*.go"):
        source.unlink()
    (repository / "main.go").write_text(LOADS_THE_PLUGIN)
    chosen = settings(DEVENV_CACHE_DIR=tmp_path / "cache", BMO_RUN_LOCAL="true", BMOPATH=repository)
    assembly = factory.assemble(chosen, Ledger(tmp_path / "state"))
    program = choose_program(Source(assembly.context, BMO))
    for change in program.ensure_fetched():
        change.apply()
    built = program.executable([])
    subprocess.run([built.path], env={"PROVISIONER_PLUGIN_DIR": built.plugins}, check=True)


def test_a_wrong_path_is_refused(source, tmp_path):
    with pytest.raises(UsageError, match="is not a checkout of capm3"):
        source(CAPM3PATH=tmp_path / "absent", CAPM3_RUN_LOCAL="true").validate()


def test_a_branch_has_no_effect_on_a_checkout(source, repository):
    (warning,) = source(CAPM3PATH=repository, CAPM3_RUN_LOCAL="true", CAPM3BRANCH="other").warnings()
    assert warning.startswith("CAPM3BRANCH has no effect")
