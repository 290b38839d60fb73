"""What `up` and the commands for one phase share."""

from devenv.cli.output import print_json, say, warn
from devenv.cli.progress import progress
from devenv.engine.ledger import locked
from devenv.phases import status
from devenv.phases.converge import Convergence
from devenv.phases.target import Target


def converge(target: Target, *, until: str, recreate: bool = False, as_json: bool = False) -> None:
    with locked(target.state_folder):
        convergence = Convergence.open(target, until=until, online=True)
        site, settings = convergence.site, convergence.site.settings
        say(f"Lab {target.lab}: {settings.bootstrap_cluster}, {settings.cluster_reason}.")
        warn(convergence.resolved.notices)
        convergence.refuse_harm(recreate=recreate)
        convergence.get_ready()
        with progress(site.layout.log("devenv")) as listener:
            finished = convergence.run(listener)

    if as_json:
        steps = [
            {
                "name": step.step,
                "changed": step.changed,
                "start": round(step.start, 3),
                "seconds": round(step.seconds, 3),
                "waited": round(step.waited, 3),
                "needs": step.needs,
            }
            for step in finished
        ]
        print_json(status.document(site) | {"steps": steps})
    elif until in ("launch", "verify"):
        from devenv.cli.tables import show, status_view

        say("")
        show(status_view(status.document(site)))
        lab = "" if target.lab == "default" else f" --lab {target.lab}"
        say(f'\nTo use it from your shell: eval "$(devenv env{lab})"')
