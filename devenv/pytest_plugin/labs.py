"""The labs of one pytest process."""

import contextlib
import os
import re
from collections.abc import Mapping

import pytest

from devenv.api import Lab, Value
from devenv.backends.cache import fingerprint
from devenv.errors import DevenvError


class Labs:
    """A lab is built when a test first asks for its settings, and lasts until the end."""

    def __init__(self, config: pytest.Config, settings: Mapping[str, Value]) -> None:
        self._config, self._settings = config, settings
        self._labs: dict[str, Lab | DevenvError] = {}
        self._closing = contextlib.ExitStack()

    def shared(self) -> Lab:
        return self._lab(self._name("session"), {})

    def fresh(self, marked: Mapping[str, Value]) -> Lab:
        marked = {name: value for name, value in marked.items() if self._settings.get(name) != value}
        was_used = (name := self._name(repr(sorted(marked.items())))) in self._labs
        lab = self._lab(name, marked)
        if was_used:
            lab.reset()
        return lab

    def save_bundle(self, lab: Lab, subject: str) -> str:
        """A line that says where it is. A test's failure must not be lost for want of its bundle."""
        folder = self._config.invocation_params.dir / self._config.getoption("devenv_bundles")
        path = folder / f"{re.sub(r'[^A-Za-z0-9_.]+', '-', subject)[-120:]}-{fingerprint(subject, lab.name)[:6]}.tar.gz"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lab.bundle(path)
        except (DevenvError, OSError) as error:
            return f"Lab {lab.name} has no bundle: {error}"
        return f"The logs and the state of lab {lab.name}: {path}"

    def close(self) -> None:
        self._closing.close()

    def _name(self, kind: str) -> str:
        """The same in every run of a project, so that a run removes what a killed one has left."""
        worker = os.environ.get("PYTEST_XDIST_WORKER", "main")
        return f"pytest-{worker}-{fingerprint(str(self._config.rootpath), kind)[:8]}"

    def _lab(self, name: str, marked: Mapping[str, Value]) -> Lab:
        if name not in self._labs:
            try:
                self._labs[name] = self._built(name, marked)
            except DevenvError as error:
                self._labs[name] = error  # Each further test would wait as long for the same failure.
        if isinstance(lab := self._labs[name], DevenvError):
            pytest.fail(f"Lab {name} did not come up: {lab.message}\n{lab.hint}", pytrace=False)
        return lab

    def _built(self, name: str, marked: Mapping[str, Value]) -> Lab:
        settings = {"BOOTSTRAP_CLUSTER": "embedded", **self._settings, **marked}
        lab = Lab(name, config=None, environ=None, **settings)
        lab.down(purge=True)
        if not self._config.getoption("devenv_keep"):
            self._closing.callback(lab.down, purge=True)
        try:
            lab.up(origin=None if marked else self._config.getoption("devenv_from"))
        except DevenvError as error:
            # The bundle that the hint names goes with the lab.
            error.hint = f"{error.hint.partition('The logs and')[0]}\n{self.save_bundle(lab, 'up')}".strip()
            raise
        return lab
