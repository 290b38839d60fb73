import pytest

from devenv.backends.tools import pinned_version
from devenv.errors import UsageError
from devenv.model import trains
from devenv.model.controllers import BMO, CAPM3, KCP
from devenv.model.trains import Release, Train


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
        ({"CAPM3RELEASEBRANCH": "main"}, "ipam", Release("main", "v1.14.99")),
        ({"CAPI_NIGHTLY_BUILD": "true"}, "capi", Release("main", "v1.14.99")),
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
        Train(settings(CAPI_RELEASE_PREFIX="v0.3.")).release("capi")


def test_a_nightly_build_comes_from_the_users_registry_if_they_name_one(settings):
    assert Train(settings(CAPI_NIGHTLY_BUILD="true")).image(KCP).startswith(trains.NIGHTLY_REGISTRY)
    mirrored = Train(settings(CAPI_NIGHTLY_BUILD="true", DEVENV_CAPI_REGISTRY="mine.test"))
    assert mirrored.image(KCP) == "mine.test/kubeadm-control-plane-controller:main"
