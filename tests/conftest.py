import pytest

from tests.web import serving_folder


@pytest.fixture
def served(tmp_path):
    """The URL of `tmp_path`."""
    with serving_folder(tmp_path) as server:
        yield server.base
