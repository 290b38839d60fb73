import click

from devenv.cli import options


@click.command("down")
@options.lab_options
@click.option("--purge", is_flag=True, help="Also remove its certificates, credentials, logs and folder.")
def command(target: "options.Target", purge: bool) -> None:
    """Remove the lab, with its disks."""
    from devenv.workflows.down import down

    down(target, purge=purge)
