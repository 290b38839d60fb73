import tempfile
from pathlib import Path

import pytest

from tests.support import releases
from tests.support.registry import serving_repository
from tests.support.rig.paths import BUILDS
from tests.support.web import serving_folder
from tests.support.workload import lab_with_key


@pytest.fixture
def served(tmp_path):
    """The URL of `tmp_path`."""
    with serving_folder(tmp_path) as server:
        yield server.base


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    with serving_repository(tmp_path_factory.mktemp("registry")) as repository:
        yield repository


@pytest.fixture(scope="session", params=releases.RELEASES)
def release(request):
    """Beneath the cache, which the rig's machines see too."""
    BUILDS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="release-", dir=BUILDS) as folder:
        yield releases.install(request.param, Path(folder))


@pytest.fixture(scope="module")
def fake_lab(tmp_path_factory):
    """Two fake nodes with disks of 1 GiB, and no controllers."""
    with lab_with_key(tmp_path_factory.mktemp("lab"), NODES_PLATFORM="fake", TARGET_NODE_DISK=1) as lab:
        lab.up()
        yield lab
