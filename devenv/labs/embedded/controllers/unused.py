"""Settings about controllers that do nothing in the lab as it is."""

from collections.abc import Iterator, Sequence

from devenv.components.controllers.sources import Source
from devenv.core import Context
from devenv.model.controllers import ALL, what_runs

OF_A_PROJECT = ("{}_RUN_LOCAL", "{}PATH", "{}REPO", "{}BRANCH", "{}COMMIT", "{}RELEASE")


def unused_settings(context: Context, sources: Sequence[Source]) -> Iterator[str]:
    """`sources` are those of the controllers that run."""
    running = {source.controller: source for source in sources}
    reasons: dict[str, str] = {}
    for controller in ALL:
        if (source := running.get(controller)) is None:
            source = Source(context, controller)
            names = source.given(*OF_A_PROJECT, source.image_setting, f"{controller.name.upper()}_BINARY")
            reasons = dict.fromkeys(names, what_runs(running)) | reasons
        elif source.binary or source.kind != "release":
            reasons |= dict.fromkeys(
                source.given(source.image_setting), f"{controller.name} does not run from an image"
            )
    for project in {source.controller.project for source in sources}:
        mine = [source for source in sources if source.controller.project == project]
        if all(source.kind != "checkout" for source in mine):
            reason = f"it takes an existing checkout, and {project.upper()}_RUN_LOCAL=true or a binary"
            reasons |= dict.fromkeys(mine[0].given("{}PATH"), reason)
    return (f"{name} has no effect: {reason}" for name, reason in sorted(reasons.items()))
