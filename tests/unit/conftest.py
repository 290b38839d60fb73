import pytest

from devenv import config


@pytest.fixture
def settings(tmp_path):
    """Makes Settings from variables."""

    def load(**variables):
        environ = {"HOME": str(tmp_path), "USER": "user", **{name: str(value) for name, value in variables.items()}}
        return config.load(config.Request("test", None, {}, {}, environ, tmp_path)).settings

    return load
