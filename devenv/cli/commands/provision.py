from typing import TYPE_CHECKING

import click

from devenv.cli import options
from devenv.cli.output import say, warn

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.group("provision")
def command() -> None:
    """Put an image on a host, or a workload cluster on the lab."""


@command.command()
@options.lab_options
@click.argument("node")
@click.option("--image", metavar="FILE_OR_URL", help="A whole-disk image.  [default: the built-in test image]")
def host(target: "Target", node: str, image: str | None) -> None:
    """Write an image to NODE, with your SSH key on its config drive."""
    from devenv.cli.provisioning import locked_site, run
    from devenv.phases.provision.host import HostProvisioning
    from devenv.phases.provision.opening import key_warnings

    with locked_site(target, as_wished=True) as site:
        provisioning = HostProvisioning(site, node)
        steps = provisioning.steps(image)
        warn(key_warnings(site) if image else [])
        run(site, steps)
    say(f"{provisioning.node.name} is provisioned.")


@command.command()
@options.lab_options
@click.option("--render", is_flag=True, help="Only print the manifests. The lab need not be running.")
@click.option("--fake-api", is_flag=True, help="Write the test image, and let FKAS play Kubernetes, as on fake nodes.")
def cluster(target: "Target", render: bool, fake_api: bool) -> None:
    """Create a workload cluster, and wait until its machines run."""
    import shlex

    from devenv.backends.files import as_yaml
    from devenv.cli.provisioning import locked_site, run
    from devenv.engine.ledger import Ledger
    from devenv.phases.provision.cluster import ClusterProvisioning
    from devenv.phases.provision.opening import site_as_wished

    if render:
        site = site_as_wished(target, Ledger.read(target.state_folder))
        click.echo(as_yaml(*ClusterProvisioning(site, fake_api=fake_api).objects()), nl=False)
        return
    with locked_site(target, as_wished=True) as site:
        provisioning = ClusterProvisioning(site, fake_api=fake_api)
        steps = provisioning.steps()
        warn(provisioning.warnings())
        run(site, steps)
    lab = "" if target.lab == "default" else f" --lab {target.lab}"
    say(f"Cluster {site.settings.cluster_name} is running. To use it:")
    say(f"  devenv exec{lab} -- kubectl --kubeconfig {shlex.quote(str(provisioning.kubeconfig))} get nodes")
