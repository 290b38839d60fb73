"""Which train a lab gets, keeps and moves to. A folder stands in for GitHub."""

import pytest

from devenv.config import trains
from devenv.core import facts
from devenv.errors import DevenvError, UsageError
from devenv.workflows import env, load
from devenv.workflows.target import Target
from tests.support import upstream
from tests.support.upstream import NEWEST, next_patch

PROJECTS = "capm3", "ipam", "capi", "bmo"
TOMORROW = {"capm3": "v1.15.1", "ipam": "v1.15.0", "capi": "v1.15.2", "bmo": "v0.15.0-rc.1"}


class Lab:
    def __init__(self, folder):
        self.github, self.checkout = folder / "github", folder / "capm3"
        self.environ = {"HOME": str(folder), "DEVENV_RELEASES_URL": str(self.github), "NODES_PLATFORM": "fake"}

    def target(self, name="test", **settings):
        return Target(name, environ=self.environ | {key: str(value) for key, value in settings.items()})

    def wanted(self, name="test", update=False, **settings):
        self.assembly, self.resolved = load.wanted(self.target(name, **settings), update=update)
        self.settings, self.notices = self.assembly.settings, "\n".join(self.resolved.notices)
        return {project: self.assembly.lab.train.release(project).ref for project in PROJECTS}

    def record(self, without=()):
        """As `up` does."""
        self.assembly.ledger.set(facts.SETTINGS, {k: v for k, v in self.resolved.saved.items() if k not in without})

    def check_out(self, series, **companions):
        self.checkout.mkdir(exist_ok=True)
        (self.checkout / "go.mod").write_text(upstream.go_mod(**companions))
        (self.checkout / "metadata.yaml").write_text(upstream.metadata(series))
        return {"CAPM3_RUN_LOCAL": "true", "CAPM3PATH": self.checkout}


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def pinned(name):
    return {project: trains.pins()[name][project] for project in PROJECTS}


def test_a_new_lab_gets_the_newest_train_and_main_is_the_next(lab):
    assert (lab.wanted(), lab.settings.capm3releasebranch, lab.notices) == (pinned("release-1.14"), "release-1.14", "")
    lab.wanted(CAPM3RELEASEBRANCH="main")
    assert lab.assembly.lab.train.release("capm3").version == "v1.15.99"


def test_a_lab_keeps_its_train_when_devenv_pins_others(lab, monkeypatch):
    before = lab.wanted()
    lab.record()
    monkeypatch.setitem(trains.pins(), "release-1.14", NEWEST | {"capm3": "v1.14.50"})
    monkeypatch.setitem(trains.pins(), "release-1.15", NEWEST | TOMORROW)
    assert lab.wanted() == lab.wanted(CAPM3RELEASEBRANCH="1.14") == before
    assert lab.wanted("another") == TOMORROW
    assert lab.wanted(CAPM3RELEASEBRANCH="1.13") == pinned("release-1.13")


def test_a_lab_that_recorded_no_train_keeps_that_of_its_release(lab):
    lab.wanted()
    lab.record(without=[trains.SAVED_AS])
    theirs = {"capm3": "v1.13.2", "ipam": "v1.13.2", "capi": "v1.13.5", "bmo": "v0.13.2"}
    assert (lab.wanted(), lab.settings.kubernetes_version) == (theirs, "v1.36.2")
    assert load.stored(lab.target()).lab.train.release("capm3").ref == "v1.13.2"
    lab.record()
    assert lab.wanted(**lab.check_out("v1.14", bmo="v0.14.0", ipam="v1.14.0", capi="v1.14.1")) == theirs
    assert "built for Cluster API 1.14, and may not work with 1.13; run `devenv fetch --update`" in lab.notices
    assert lab.wanted(update=True) == pinned("release-1.13")


def test_a_series_that_devenv_has_never_heard_of_is_found_and_remembered(lab):
    upstream.release(lab.github, **TOMORROW | {"capm3": "v1.15.0", "capi": "v1.15.0"})
    upstream.release(lab.github, **TOMORROW)
    upstream.put(lab.github, "capi", "raw/main/CHANGELOG/v1.15.2.md", "- Workload Cluster: v1.32.x -> v1.38.x")
    assert lab.wanted(CAPM3RELEASEBRANCH="release-1.15") == TOMORROW
    assert "has not been tested with release-1.15, which it takes to be CAPM3 v1.15.1" in lab.notices
    assert lab.wanted("named", CAPM3RELEASE="v1.15.0")["capi"] == "v1.15.0"
    lab.wanted(CAPM3RELEASEBRANCH="1.15", CAPM3RELEASE="v1.15.1")
    lab.record()
    lab.github.rename(lab.github.with_name("gone"))
    assert lab.wanted(CAPM3RELEASEBRANCH="1.15", KUBERNETES_VERSION="v1.38.0") == TOMORROW
    with pytest.raises(UsageError, match=r"supports Kubernetes v1\.32 to v1\.38"):
        lab.wanted(CAPM3RELEASEBRANCH="1.15", KUBERNETES_VERSION="v1.39.0")


def test_a_series_with_only_a_preview_gets_that(lab):
    for tag in "v1.15.0-beta.0", "v1.15.0-rc.0":
        upstream.release(lab.github, **TOMORROW | {"capm3": tag})
    assert lab.wanted(CAPM3RELEASEBRANCH="1.15")["capm3"] == "v1.15.0-rc.0"


def test_a_series_that_cannot_be_found_is_an_error(lab):
    with pytest.raises(UsageError, match=r"CAPM3 has no release of the series release-1\.15"):
        lab.wanted(CAPM3RELEASEBRANCH="1.15")
    upstream.release(lab.github, capm3="v1.15.0")
    with pytest.raises(DevenvError, match=r"raw/v1\.15\.0/go\.mod does not exist"):
        lab.wanted(CAPM3RELEASEBRANCH="1.15")
    with pytest.raises(UsageError, match=r"main, or release-1\.11 or later"):
        lab.wanted(CAPM3RELEASEBRANCH="1.10")


def test_an_update_moves_to_the_newest_patches_for_new_labs_too(lab):
    before = lab.wanted()
    lab.record()
    newer = {project: next_patch(tag, 2) for project, tag in before.items()}
    upstream.release(lab.github, **newer)
    upstream.release(lab.github, bmo=next_patch(newer["bmo"], 7))
    newer["bmo"] = next_patch(newer["bmo"], 7)
    assert lab.wanted(update=True) == newer
    assert f"CAPM3 {before['capm3']} to {newer['capm3']}" in lab.notices
    assert (lab.wanted(), lab.wanted("another")) == (before, newer)


@pytest.mark.parametrize(
    ("given", "train"),
    [
        ({"CAPM3RELEASE": "v1.12.3"}, "1.12"),
        ({"CAPIRELEASE": "v1.13.1"}, "1.13"),
        ({"BMOBRANCH": "release-0.13"}, "1.13"),
    ],
)
def test_one_release_brings_its_train(lab, given, train):
    lab.wanted(**given)
    assert (lab.settings.capm3releasebranch, lab.notices) == (f"release-{train}", "")


def test_a_checkout_brings_its_companions_and_follows_its_branch(lab):
    local = lab.check_out("v1.13", bmo="v0.13.1", ipam="v1.13.0", capi="v1.13.3")
    assert [*lab.wanted(**local).values()][1:] == ["v1.13.0", "v1.13.3", "v0.13.1"]
    assert (lab.settings.capm3releasebranch, lab.notices) == ("release-1.13", "")
    lab.record()
    lab.check_out("v1.15", bmo="v0.15.1-0.20261201101010-0123456789ab", ipam="v1.15.0-beta.0", capi="v1.14.4")
    assert [*lab.wanted(**local).values()] == ["main", "v1.15.0-beta.0", "v1.14.4", "main"]
    assert lab.wanted(**local, IPAMRELEASE="v1.15.3")["ipam"] == "v1.15.3"


def test_a_pair_that_may_not_work_is_warned_of_and_one_that_cannot_is_refused(lab):
    local = lab.check_out("v1.14", bmo="v0.14.0", ipam="v1.14.0", capi="v1.14.1")
    assert lab.wanted(**local, CAPM3RELEASEBRANCH="1.12") == pinned("release-1.12")
    assert "CAPM3 is built for BMO 0.14, and may not work with 0.12" in lab.notices
    lab.wanted(CAPM3RELEASEBRANCH="1.14", BMORELEASE="v0.13.2")
    assert lab.notices.count("may not work") == 1
    with pytest.raises(UsageError, match="CAPM3 needs the API v1beta2"):
        lab.wanted(CAPIRELEASE="v1.10.4")
    with pytest.raises(UsageError, match=r"holds CAPM3 1\.9"):
        lab.wanted(**lab.check_out("v1.9", bmo="v0.9.0", ipam="v1.9.0", capi="v1.9.0"))


@pytest.mark.parametrize("name", trains.pins())
def test_every_train_has_a_kubernetes_that_its_cluster_api_supports(lab, name):
    lab.wanted(CAPM3RELEASEBRANCH=name)
    first, last = trains.supported_kubernetes(lab.settings.pins, lab.settings.pins["capi"])
    assert first <= trains.series_of(lab.settings.kubernetes_version) <= last


def test_a_kubernetes_that_cluster_api_does_not_support_is_refused(lab):
    with pytest.raises(UsageError, match=r"Cluster API v1\.11\.\d+ supports Kubernetes v1\.28 to v1\.34"):
        lab.wanted(CAPM3RELEASEBRANCH="1.11", KUBERNETES_VERSION="v1.36.2")
    lab.wanted(CAPM3RELEASEBRANCH="1.14", CAPIRELEASE="v1.13.1")
    assert lab.settings.kubernetes_version == "v1.36.2"


def test_the_default_node_images_are_where_upstream_has_them_now(lab):
    for system in "centos", "ubuntu", "leap":
        lab.wanted(IMAGE_OS=system)
        assert lab.settings.image_location == trains.node_images()[lab.settings.image_name]
    lab.wanted(IMAGE_LOCATION="https://mirror.test/images")
    assert lab.settings.image_location == "https://mirror.test/images"


def test_env_names_the_versions_before_any_up(lab):
    variables = env.env(lab.target(DEVENV_CONTROLLERS="none", DEVENV_AGENT="small"))
    assert [variables[name] for name in ("CAPM3RELEASE", "CAPIRELEASE")] == [NEWEST["capm3"], NEWEST["capi"]]
    assert variables["IRONIC_IMAGE"].endswith(f"/ironic:release-{NEWEST['ironic']}")
    assert variables["TARGET_NODE_MEMORY"] == "1024"
