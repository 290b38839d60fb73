import click

from devenv.cli import options


@click.command("fetch")
@options.shape_options
@click.option("--update", is_flag=True, help="Let the lab move on to what its branches and tags name now.")
def command(target: "options.Target", update: bool) -> None:
    """Fill the cache, so that `up` needs no network. It takes no root, and installs no packages."""
    from devenv.workflows.fetch import fetch

    fetch(target, update=update)
