import click

from devenv.cli import options


@click.command("verify")
@options.lab_options
def command(target: "options.Target") -> None:
    """Check the running lab, and say OK or FAIL for each check."""
    from devenv.engine import events
    from devenv.engine.lines import describe_check
    from devenv.workflows import verify

    def show_checks(event: events.Event) -> None:
        if isinstance(event, events.Checked):
            click.secho(describe_check(event), fg="green" if event.failure is None else "red")

    verify.verify(target, show_checks)
