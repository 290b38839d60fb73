import click

from devenv.cli import options, output


@click.command("configure")
@options.shape_options
@options.recreate_option
@options.json_option
def command(target: "options.Target", recreate: bool, as_json: bool) -> None:
    """Prepare, then make the networks, nodes and BMCs."""
    from devenv.workflows.up import up

    output.print_outcome(up(target, until="configure", recreate=recreate), until="configure", as_json=as_json)
