import os

import pytest

from devenv.config import Request, load
from devenv.errors import UsageError


@pytest.fixture
def environ(tmp_path):
    return {"HOME": str(tmp_path / "home"), "USER": "me", "PATH": os.environ["PATH"]}


@pytest.fixture
def resolve(tmp_path, environ):
    """Loads settings as a command run in tmp_path would, with `config` as the usual config file."""

    def resolve(config=None, *, lab="default", flags=None, remembered=None, **variables):
        if config is not None:
            (tmp_path / "config_me.sh").write_bytes(config if isinstance(config, bytes) else config.encode())
        return load(Request(lab, None, flags or {}, remembered or {}, environ | variables, tmp_path))

    return resolve


@pytest.fixture
def refusal(resolve):
    def refusal(*arguments, **options):
        with pytest.raises(UsageError) as caught:
            resolve(*arguments, **options)
        return caught.value.message

    return refusal
