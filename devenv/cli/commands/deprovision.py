from typing import TYPE_CHECKING

import click

from devenv.cli import options
from devenv.cli.output import say

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.group("deprovision")
def command() -> None:
    """Take an image off a host, or the workload cluster off the lab."""


@command.command()
@options.lab_options
@click.argument("node")
def host(target: "Target", node: str) -> None:
    """Wipe NODE, and wait until it is available."""
    from devenv.cli.provisioning import locked_site, run
    from devenv.phases.provision.host import HostProvisioning

    with locked_site(target) as site:
        provisioning = HostProvisioning(site, node)
        run(site, provisioning.removal_steps())
    say(f"{provisioning.node.name} is available.")


@command.command()
@options.lab_options
def cluster(target: "Target") -> None:
    """Delete the workload cluster, and wait until its hosts are available."""
    from devenv.cli.provisioning import locked_site, run
    from devenv.phases.provision.cluster_removal import ClusterRemoval

    with locked_site(target) as site:
        removal = ClusterRemoval(site)
        run(site, removal.steps())
    say(f"Cluster {', '.join(removal.names)} is gone." if removal.names else "devenv has made no cluster in this lab.")
