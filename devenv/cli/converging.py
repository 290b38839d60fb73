"""What `up` and the commands for one phase share."""

import contextlib
from pathlib import Path
from typing import Any

from devenv.backends.files import File, as_json
from devenv.backends.templates import render
from devenv.cli.output import print_json, say, warn
from devenv.cli.progress import progress
from devenv.engine import events, timeline
from devenv.engine.ledger import locked
from devenv.errors import DevenvError, InterruptError
from devenv.phases import status
from devenv.phases.converge import Convergence
from devenv.phases.site import Site
from devenv.phases.target import Target


def converge(
    target: Target,
    *,
    until: str,
    recreate: bool = False,
    yes: bool = False,
    as_json: bool = False,
    drawing: str | None = None,
) -> None:
    with locked(target.state_folder):
        convergence = Convergence.open(target, until=until, online=True)
        site, settings = convergence.site, convergence.site.settings
        say(f"Lab {target.lab}: {settings.bootstrap_cluster} ({settings.cluster_reason})")
        warn(convergence.notices)
        convergence.refuse_harm(recreate=recreate)
        convergence.require_consent(given=yes)
        convergence.get_ready()
        try:
            steps = _run(convergence, drawing)
        except DevenvError as error:
            if not isinstance(error, InterruptError) and site.layout.logs.is_dir():
                _investigate(site, error)
            raise

    if as_json:
        print_json(status.document(site) | {"steps": steps})
    elif until in ("launch", "verify"):
        from devenv.cli.tables import show, status_view

        say("")
        show(status_view(status.document(site)))
        lab = "" if target.lab == "default" else f" --lab {target.lab}"
        say(f'\nTo use it from your shell: eval "$(devenv env{lab})"')


def _run(convergence: Convergence, drawing: str | None) -> list[dict[str, Any]]:
    """The steps' timings are kept, and drawn, whether or not the run succeeds."""
    layout = convergence.site.layout
    finished: list[events.Finished] = []
    try:
        with progress(layout.log("devenv")) as show:

            def listen(event: events.Event) -> None:
                show(event)
                if isinstance(event, events.Finished):
                    finished.append(event)

            convergence.run(listen)
    finally:
        steps = timeline.describe(finished)
        with contextlib.suppress(OSError):
            (layout.logs / "steps.json").write_text(as_json(steps))
        if drawing and steps:
            total = max(step["start"] + step["seconds"] for step in steps) or 1
            File(Path(drawing), render("timeline.svg.xml", title="devenv up", steps=steps, total=total)).write()
    return steps


def _investigate(site: Site, error: DevenvError) -> None:
    """Add what `doctor` and `logs --bundle` would tell, so that a CI job's log is enough."""
    from devenv.phases.doctor import bundle, chain

    with contextlib.suppress(DevenvError, OSError):
        if error.step == "hosts":
            error.message += "".join(f"\n\n{node.name}: {link.describe()}" for node, link in chain.broken_links(site))
        bundle.write(site, path := site.layout.logs / "failure.tar.gz")
        error.hint = f"{error.hint}\nThe logs and the lab's state, for a bug report: {path}".strip()
