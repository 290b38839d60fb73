"""The steps of the prepare phase: system packages, and what is downloaded or built into the cache."""

from collections.abc import Iterable, Sequence
from functools import partial

from devenv.backends import libvirt_bindings, packages
from devenv.backends.cache import Artifact
from devenv.core import Assembly, Steps
from devenv.engine import Change, Step, Together, Work

SLOW_NETWORK_SECONDS = 3600


def sections_of(assembly: Assembly) -> list[str]:
    return [section for part in assembly.parts for section in part.packages()]


def packages_step(assembly: Assembly, missing: Sequence[str]) -> Step:
    settings = assembly.settings

    def work() -> Work:
        if missing:
            install = partial(packages.install, missing, enables_libvirt=settings.bootstrap_cluster != "embedded")
            yield Change("create", f"packages {' '.join(missing)}", install)
        bindings = "bindings" in sections_of(assembly) and libvirt_bindings.wanted(settings.devenv_cache_dir)
        if bindings and not bindings.ready:
            yield Change("create", f"{bindings.name} in the cache", bindings.ensure)

    return Step(Steps.PACKAGES, "prepare", work, timeout=SLOW_NETWORK_SECONDS)


def cache_step(name: str, artifacts: Iterable[Artifact | None], *, needs: tuple[str, ...] = (Steps.PACKAGES,)) -> Step:
    wanted = {artifact.path: artifact for artifact in artifacts if artifact}

    def work() -> Work:
        yield Together(
            Change("create", f"{item.name} in the cache", item.ensure) for item in wanted.values() if not item.ready
        )

    return Step(name, "prepare", work, needs, SLOW_NETWORK_SECONDS)
