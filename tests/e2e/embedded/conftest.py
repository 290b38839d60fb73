import pytest

from tests.provision.clusters import lab_with_key


@pytest.fixture(scope="session")
def fake_lab(tmp_path_factory):
    """Two fake nodes with disks of 1 GiB, and no controllers."""
    with lab_with_key(tmp_path_factory.mktemp("lab"), NODES_PLATFORM="fake", TARGET_NODE_DISK=1) as lab:
        lab.up()
        yield lab
