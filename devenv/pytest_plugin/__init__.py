"""Fixtures that give a test a lab; see docs/pytest.md.

pytest loads this module in every project that has devenv installed, so the rest is imported only by the fixtures.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from devenv.api import Lab, Value
    from devenv.pytest_plugin.labs import Labs

LABS = pytest.StashKey["Labs"]()
FIXTURES = "devenv_lab", "devenv_session_lab"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("devenv", "Metal3 labs")
    group.addoption("--devenv-bundles", metavar="DIR", default="devenv-bundles", help="Where failed tests' bundles go.")
    group.addoption("--devenv-from", metavar="SNAPSHOT", help="Start the lab of unmarked tests from this snapshot.")
    group.addoption("--devenv-keep", action="store_true", help="Leave the labs up at the end.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "devenv(**settings): the settings of the lab that `devenv_lab` gives this test")


@pytest.fixture(scope="session")
def devenv_settings() -> dict[str, Value]:
    """The settings of every lab. Override it in your conftest.py."""
    return {}


@pytest.fixture(scope="session")
def _devenv_labs(pytestconfig: pytest.Config, devenv_settings: dict[str, Value]) -> Iterator[Labs]:
    from devenv.pytest_plugin.labs import Labs

    labs = pytestconfig.stash[LABS] = Labs(pytestconfig, devenv_settings)
    yield labs
    labs.close()


@pytest.fixture(scope="session")
def devenv_session_lab(_devenv_labs: Labs) -> Lab:
    """A lab that all tests share, and that is never reset."""
    return _devenv_labs.shared()


@pytest.fixture
def devenv_lab(_devenv_labs: Labs, request: pytest.FixtureRequest) -> Lab:
    """A lab as `up` made it, with the settings of the marker `devenv`."""
    marks = reversed(list(request.node.iter_markers("devenv")))  # The test's own comes last, and wins.
    settings: dict[str, Value] = {}
    for mark in marks:
        if mark.args:
            pytest.fail("the marker devenv takes only keywords, as in NUM_NODES=3", pytrace=False)
        settings |= mark.kwargs
    return _devenv_labs.fresh(settings)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and report.when != "teardown" and (labs := item.config.stash.get(LABS, None)):
        used = (lab for name, lab in getattr(item, "funcargs", {}).items() if name in FIXTURES)
        report.sections += [("devenv", labs.save_bundle(lab, item.nodeid)) for lab in used]
    return report
