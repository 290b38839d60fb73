import os

import pytest

from devenv.backends.packages import distribution
from devenv.errors import DevenvError
from devenv.helper.packages import main

pytestmark = pytest.mark.skipif(os.geteuid() != 0 or not distribution().uses_apt, reason="needs root and apt")


def test_a_failure_quotes_the_package_manager_and_leaves_nothing_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ANSIBLE_LOG_PATH", str(tmp_path / "log"))
    with pytest.raises(DevenvError, match="No package matching 'devenv-no-such-package'"):
        main({"names": ["devenv-no-such-package"]})
    assert list(tmp_path.iterdir()) == []
