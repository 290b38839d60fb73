import threading
from types import SimpleNamespace

import pytest

from devenv.backends.services import ServiceStatus
from devenv.core import Probe
from devenv.engine import NotYetError, Question
from devenv.workflows.health import Health


def refuse():
    raise NotYetError("no")


def troubles(check):
    """Of a service whose probe fails, so that it is in trouble exactly if it is probed."""
    part = SimpleNamespace(probes=lambda: [Probe("ironic", refuse, shown_by="a check")])
    provider = SimpleNamespace(status_sources=lambda: [("supervisor", lambda: [ServiceStatus("ironic", True)])])
    health = Health(SimpleNamespace(provider=provider, parts=[part]), 30, checks={"a check": Question(check, 30)})
    return [trouble.service for trouble in health.troubles]


@pytest.mark.parametrize(("check", "in_trouble"), [(lambda: None, []), (refuse, ["ironic"])])
def test_a_service_is_probed_unless_a_check_has_shown_that_it_answers(check, in_trouble):
    assert troubles(check) == in_trouble


def test_a_service_is_probed_while_its_check_hangs():
    end = threading.Event()
    try:
        assert troubles(end.wait) == ["ironic"]
    finally:
        end.set()
