import click

from devenv.cli import options, output


@click.command("prepare")
@options.shape_options
@options.recreate_option
@options.json_option
def command(target: "options.Target", recreate: bool, as_json: bool) -> None:
    """Install missing packages, and fill the cache."""
    from devenv.workflows.up import up

    output.print_outcome(up(target, until="prepare", recreate=recreate), until="prepare", as_json=as_json)
