"""The steps of the prepare phase: system packages, and what is downloaded or built into the cache."""

from collections.abc import Iterable, Sequence
from functools import partial

from devenv.backends import packages
from devenv.backends.cache import Artifact
from devenv.core import Steps
from devenv.engine import Change, Step, Together, Work

SLOW_NETWORK_SECONDS = 3600


def packages_step(missing: Sequence[str]) -> Step:
    def work() -> Work:
        if missing:
            yield Change("create", f"packages {' '.join(missing)}", partial(packages.install, missing))

    return Step(Steps.PACKAGES, "prepare", work, timeout=SLOW_NETWORK_SECONDS)


def cache_step(name: str, artifacts: Iterable[Artifact | None], *, needs: tuple[str, ...] = (Steps.PACKAGES,)) -> Step:
    wanted = {artifact.path: artifact for artifact in artifacts if artifact}

    def work() -> Work:
        yield Together(
            Change("create", f"{item.name} in the cache", item.ensure) for item in wanted.values() if not item.ready
        )

    return Step(name, "prepare", work, needs, SLOW_NETWORK_SECONDS)
