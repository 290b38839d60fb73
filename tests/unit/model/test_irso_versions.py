import pytest

from devenv.config import restore
from devenv.config.trains import pins
from devenv.errors import UsageError
from devenv.model import irso
from devenv.model.trains import Train


@pytest.mark.parametrize("train", pins())
def test_each_trains_operator_accepts_its_ironic(train):
    settings = restore({"CAPM3RELEASEBRANCH": train}, {})
    assert irso.ironic_version(settings) == Train(settings).irso_ironic_version


def test_a_newer_operator_gets_the_oldest_release_that_it_takes():
    assert irso.ironic_version(restore({"CAPM3RELEASEBRANCH": "release-1.11", "IRSOBRANCH": "main"}, {})) == "37.0"


def test_a_release_that_the_operator_lacks_is_refused():
    with pytest.raises(UsageError, match=r"the operator 0\.9 allows: latest, 33\.0, 34\.0, 35\.0"):
        irso.ironic_version(restore({"IRSOCOMMIT": "v0.9.0", "IRSO_IRONIC_VERSION": "37.0"}, {}))
