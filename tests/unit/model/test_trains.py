import pytest

from devenv.backends.tools import pinned_version
from devenv.config import trains
from devenv.errors import UsageError
from devenv.model.controllers import BMO, CAPM3, KCP
from devenv.model.trains import NIGHTLY_REGISTRY, Release, Train


def test_the_default_is_the_newest_pinned_release(settings):
    assert Train(settings()).name == max(name for name in trains.pins() if name != "main")


@pytest.mark.parametrize("name", trains.pins())
def test_every_train_is_complete(settings, name):
    train = Train(settings(CAPM3RELEASEBRANCH=name))
    assert trains.pins()[name].keys() == trains.pins()["main"].keys()
    assert train.kind == f"v{pinned_version('kind')}"
    assert all(train.variables().values())


def test_a_train_moves_as_a_set(settings):
    variables = Train(settings(CAPM3RELEASEBRANCH="release-1.12", CONTAINER_REGISTRY="mirror.test")).variables()
    assert variables["CAPI_RELEASE_PREFIX"] == "v1.12."
    assert variables["CAPM3_VERSION"] == "v1beta1"
    assert variables["BARE_METAL_OPERATOR_IMAGE"].startswith("mirror.test/metal3-io/baremetal-operator:v0.12.")
    assert variables["IRONIC_IMAGE"] == "mirror.test/metal3-io/ironic:release-33.0"


@pytest.mark.parametrize(
    ("given", "project", "release"),
    [
        ({"CAPM3RELEASE": "v1.13.0"}, "capm3", Release("v1.13.0", "v1.13.0")),
        ({"CAPM3RELEASE": "v1.13.99"}, "capm3", Release(trains.pins()["release-1.13"]["capm3"], "v1.13.99")),
        ({"CAPM3RELEASEBRANCH": "main"}, "ipam", Release("main", "v1.15.99")),
        ({"CAPI_NIGHTLY_BUILD": "true"}, "capi", Release("main", "v1.15.99")),
        ({"CAPI_RELEASE_PREFIX": "v1.11."}, "capi", Release(*[trains.pins()["release-1.11"]["capi"]] * 2)),
    ],
)
def test_settings_override_one_version(settings, given, project, release):
    assert Train(settings(**given)).release(project) == release


def test_settings_override_images(settings):
    train = Train(settings(CAPM3_IMAGE="mine.test/capm3:x", DEVENV_CAPI_REGISTRY="mine.test", CAPIRELEASE="v1.13.1"))
    assert train.image(CAPM3) == "mine.test/capm3:x"
    assert train.image(KCP) == "mine.test/kubeadm-control-plane-controller:v1.13.1"
    assert train.image(BMO).startswith("quay.io/")


def test_an_unknown_series_is_refused(settings):
    with pytest.raises(UsageError, match="matches none of the pinned releases"):
        Train(settings(CAPI_RELEASE_PREFIX="v1.50.")).release("capi")


def test_a_nightly_build_comes_from_the_users_registry_if_they_name_one(settings):
    assert Train(settings(CAPI_NIGHTLY_BUILD="true")).image(KCP).startswith(NIGHTLY_REGISTRY)
    mirrored = Train(settings(CAPI_NIGHTLY_BUILD="true", DEVENV_CAPI_REGISTRY="mine.test"))
    assert mirrored.image(KCP) == "mine.test/kubeadm-control-plane-controller:main"


@pytest.mark.parametrize(
    ("given", "tag"),
    [
        ({"BMOBRANCH": "main"}, "main"),
        ({"BMORELEASEBRANCH": "release-0.13"}, "release-0.13"),
        ({"BMOBRANCH": "v0.14.0-rc.0"}, "v0.14.0-rc.0"),
        ({"BMORELEASE": "0.14.1"}, "v0.14.1"),
        ({"BMOBRANCH": "my-topic"}, None),
        ({"BMOBRANCH": "main", "BMOCOMMIT": "0123abc"}, None),
        ({"BMOBRANCH": "main", "BMOREPO": "https://example.test/fork.git"}, None),
    ],
)
def test_a_branch_means_that_branchs_image_if_one_is_published(settings, given, tag):
    train = Train(settings(**given))
    assert train.published_tag("bmo") == tag
    assert not tag or train.image(BMO).endswith(f"/baremetal-operator:{tag}")


def test_every_project_has_a_setting_for_its_release(settings):
    train = Train(settings(IRSORELEASE="v0.12.0", CERT_MANAGER_RELEASE="v1.21.3", USE_IRSO="true"))
    assert (train.release("irso").ref, train.cert_manager) == ("v0.12.0", "v1.21.3")


def test_the_train_chooses_the_image_of_fkas(settings, monkeypatch):
    monkeypatch.setitem(trains.pins()["release-1.12"], "fkas", "older")
    assert settings(CAPM3RELEASEBRANCH="1.12").fkas_image.endswith("/metal3-fkas:older")
    assert settings().fkas_image.endswith("/metal3-fkas")
