from typing import TYPE_CHECKING

import click

from devenv.cli import options

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.command("verify")
@options.lab_options
def command(target: "Target") -> None:
    """Check the running lab, and say OK or FAIL for each check."""
    from devenv.cli.progress import describe_check
    from devenv.engine import events, runner
    from devenv.phases import sites, verify

    def show_checks(event: events.Event) -> None:
        if isinstance(event, events.Checked):
            click.secho(describe_check(event), fg="green" if event.failure is None else "red")

    runner.run([verify.step(sites.existing_site(target))], show_checks)
