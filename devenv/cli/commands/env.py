import click

from devenv.cli import options
from devenv.cli.output import print_json


@click.command("env")
@options.shape_options
@options.json_option
def command(target: "options.Target", as_json: bool) -> None:
    """Print the lab's settings and credentials for `eval "$(devenv env)"`."""
    from devenv.config import shell_exports
    from devenv.workflows.env import env

    if as_json:
        print_json(env(target))
    else:
        click.echo(shell_exports(env(target)), nl=False)
