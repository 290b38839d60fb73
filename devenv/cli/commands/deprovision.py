import click

from devenv.cli import options


@click.group("deprovision")
def command() -> None:
    """Take an image off a host, or the workload cluster off the lab."""


@command.command()
@options.lab_options
@click.argument("node")
def host(target: "options.Target", node: str) -> None:
    """Wipe NODE, and wait until it is available."""
    from devenv.workflows.provision import deprovision_host

    deprovision_host(target, node)


@command.command()
@options.lab_options
def cluster(target: "options.Target") -> None:
    """Delete the workload cluster, and wait until its hosts are available."""
    from devenv.workflows.provision import deprovision_cluster

    deprovision_cluster(target)
