import pytest

from tests.support import widgets


@pytest.fixture(scope="session")
def widget_binary(tmp_path_factory):
    return widgets.build(tmp_path_factory.mktemp("binary") / "widget")
