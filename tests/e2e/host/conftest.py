"""Every test here carries the marker `host`, and runs in a machine of the rig."""

import contextlib
import functools
import os
import secrets
from pathlib import Path

import pytest

from tests.support.host_labs import HostLab
from tests.support.rig.machine import Machine


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.host)


@pytest.fixture(scope="module")
def start_machine():
    """Starts machines that last until the module's tests are over. Takes the arguments of Machine.start."""
    with contextlib.ExitStack() as machines:

        def start(*arguments, **options):
            return machines.enter_context(Machine(f"test-{secrets.token_hex(4)}").start(*arguments, **options))

        yield start


@pytest.fixture(scope="session")
def lab_machine():
    """One machine for each engine, shared by all tests, because an engine's first pulls are the main cost."""
    with contextlib.ExitStack() as machines:

        @functools.cache
        def machine(engine):
            if (name := os.environ.get("DEVENV_TEST_MACHINE")) and Machine(name).engine == engine:
                return Machine(name)
            return machines.enter_context(Machine(f"lab-{secrets.token_hex(4)}").start(engine))

        yield machine


@pytest.fixture
def lab(lab_machine):
    """A lab on Docker, without nodes and not yet up."""
    with HostLab(lab_machine("docker"), NUM_NODES=0) as lab:
        yield lab
