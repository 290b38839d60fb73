"""A lab is slow to build, so the tests of a module share one, in any order."""

import contextlib

import pytest


class SharedLab:
    """Holds the lab of `new_lab(*arguments)`, a context manager.

    A test leaves the lab as it found it, or has the marker `spoils_lab`, and then the next test gets a new lab.
    """

    def __init__(self, new_lab, *arguments):
        self._new_lab, self._arguments = new_lab, arguments
        self._stack, self._lab, self._failure = contextlib.ExitStack(), None, None

    def lend(self, request):
        if self._failure:
            raise self._failure
        if self._lab is None:
            try:
                self._lab = self._stack.enter_context(self._new_lab(*self._arguments))
            except Exception as failure:
                self._failure = failure  # Each further test would wait as long for the same failure.
                raise
        if request.node.get_closest_marker("spoils_lab"):
            request.addfinalizer(self.close)
        return self._lab

    def close(self):
        self._lab = None
        self._stack.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def shared_fixtures(new_lab):
    """The fixtures `shared_lab` and `lab` of a module. `new_lab` takes pytest's tmp_path_factory."""

    @pytest.fixture(scope="module")
    def shared_lab(tmp_path_factory):
        with SharedLab(new_lab, tmp_path_factory) as shared:
            yield shared

    @pytest.fixture
    def lab(shared_lab, request):
        return shared_lab.lend(request)

    return shared_lab, lab
