import click

from devenv.cli import options, output


@click.command("up")
@options.shape_options
@options.until_option
@options.recreate_option
@options.yes_option
@options.json_option
@click.option("--timeline", type=click.Path(dir_okay=False), help="Draw the steps over time in this SVG file.")
def command(
    target: "options.Target", until: str, recreate: bool, yes: bool, as_json: bool, timeline: str | None
) -> None:
    """Build the lab, or whatever of it is missing, until every host is available."""
    from pathlib import Path

    from devenv.workflows.up import up

    status = up(target, until=until, recreate=recreate, yes=yes, drawing=Path(timeline) if timeline else None)
    output.print_outcome(status, until=until, as_json=as_json)
