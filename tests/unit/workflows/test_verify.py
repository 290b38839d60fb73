import pytest

from devenv.workflows import load, verify
from devenv.workflows.target import Target


@pytest.mark.parametrize(
    ("settings", "seconds"),
    [
        ({}, 10),
        ({"TEST_MAX_TIME": "7"}, 70),
        ({"TEST_TIME_INTERVAL": "2"}, 480),
        ({"TEST_MAX_TIME": "7", "SKIP_RETRIES": "true"}, 0),
    ],
)
def test_upstreams_settings_say_how_long_a_check_is_retried(tmp_path, settings, seconds):
    target = Target("test", flags={"DEVENV_CONTROLLERS": "none", **settings}, environ={"HOME": str(tmp_path)})
    assert verify.patience(load.wanted(target)[0]) == seconds
