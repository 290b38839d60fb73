import click

from devenv.cli import options
from devenv.cli.output import print_json
from devenv.errors import DevenvError, HostError


@click.command("doctor")
@click.argument("node", required=False)
@options.shape_options
@options.json_option
def command(target: "options.Target", node: str | None, as_json: bool) -> None:
    """Say whether this host is fit for the lab, or why NODE is stuck."""
    from devenv.workflows import doctor

    results = doctor.examine(target, node)
    if as_json:
        print_json(doctor.document(results, node))
    else:
        for result in results:
            click.secho(result.describe(), fg="green" if result.ok else "red")
    if not all(result.ok for result in results):
        raise SystemExit((DevenvError if node else HostError).exit_status)
