import click

from devenv.cli import options, output


@click.command("launch")
@options.shape_options
@options.recreate_option
@options.yes_option
@options.json_option
def command(target: "options.Target", recreate: bool, yes: bool, as_json: bool) -> None:
    """Configure, then start Ironic and Kubernetes, and register the hosts."""
    from devenv.workflows.up import up

    output.print_outcome(up(target, until="launch", recreate=recreate, yes=yes), until="launch", as_json=as_json)
