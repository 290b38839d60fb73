from typing import TYPE_CHECKING

import click

from devenv.cli import options
from devenv.cli.output import print_json, warn

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.command("plan")
@options.shape_options
@options.until_option
@options.recreate_option
@options.json_option
def command(target: "Target", until: str, recreate: bool, as_json: bool) -> None:
    """Show what `up` would change, and change nothing."""
    from devenv.phases.converge import Convergence
    from devenv.phases.status import SCHEMA

    convergence = Convergence.open(target, until=until)
    warn(convergence.notices)
    convergence.refuse_harm(recreate=True)
    if not recreate:
        warn(f"needs --recreate: {loss}" for loss in convergence.losses())
    changes = [
        {"step": step.name, "action": change.action, "resource": change.resource} for step, change in convergence.plan()
    ]
    if as_json:
        print_json({"schema": SCHEMA, "changes": changes})
    else:
        click.echo(
            "\n".join("{step:<20} {action:<7} {resource}".format(**change) for change in changes)
            or "Nothing to change."
        )
