"""The commands that change what runs on a lab's hosts, or drives them."""

import contextlib
import os
from typing import Any

import click

from devenv.cli import options, output


@click.group()
def provision() -> None:
    """Put an image on a host, or a workload cluster on the lab."""


@provision.command("host")
@options.lab_options
@click.argument("node")
@click.option("--image", metavar="FILE_OR_URL", help="A disk image, or an ISO to boot.  [default: the test image]")
def provision_host(target: "options.Target", node: str, image: str | None) -> None:
    """Write an image to NODE, with your SSH key on its config drive."""
    from devenv.workflows.provision import provision_host

    provision_host(target, node, image)


@provision.command("cluster")
@options.lab_options
@click.argument("name", required=False)
@click.option(
    "--from", "templates", metavar="FILE", multiple=True, help="Your own clusterctl template or ClusterClass."
)
@click.option("--namespace", metavar="NAME", help="Where the cluster and its hosts are.  [default: NAMESPACE]")
@click.option("--control-planes", type=int, metavar="N", help="The number of control plane Machines.")
@click.option("--workers", type=int, metavar="N", help="The number of worker Machines.")
@click.option("--image", metavar="FILE_OR_URL", help="The Machines' disk image, in place of the usual one.")
@click.option("--render", is_flag=True, help="Only print the manifests. The lab need not be running.")
@click.option("--fake-api", is_flag=True, help="Write the test image, and let FKAS play Kubernetes, as on fake nodes.")
def provision_cluster(target: "options.Target", render: bool, **asked: Any) -> None:
    """Create or change the workload cluster NAME, and wait until its machines run."""
    import shlex

    from devenv.backends.files import as_yaml
    from devenv.workflows.provision import cluster_objects, provision_cluster
    from devenv.workload.request import ClusterRequest

    if render:
        click.echo(as_yaml(*cluster_objects(target, ClusterRequest(**asked))), nl=False)
    else:
        kubeconfig = shlex.quote(str(provision_cluster(target, ClusterRequest(**asked))))
        output.say(f"To use it: kubectl --kubeconfig {kubeconfig} get nodes")


@click.group()
def deprovision() -> None:
    """Take an image off a host, or a workload cluster off the lab."""


@deprovision.command("host")
@options.lab_options
@click.argument("node")
def deprovision_host(target: "options.Target", node: str) -> None:
    """Wipe NODE, and wait until it is available."""
    from devenv.workflows.provision import deprovision_host

    deprovision_host(target, node)


@deprovision.command("cluster")
@options.lab_options
@click.argument("name", required=False)
@click.option("--namespace", metavar="NAME", help="Where the cluster is, if several have that name.")
def deprovision_cluster(target: "options.Target", name: str | None, namespace: str | None) -> None:
    """Delete the workload cluster NAME, and wait until its hosts are available."""
    from devenv.workflows.provision import deprovision_cluster

    deprovision_cluster(target, name, namespace)


@click.command()
@options.lab_options
@click.argument("component")
@click.option("--watch", is_flag=True, help="Do so again on every save, until Ctrl-C.")
@click.option("--stop", is_flag=True, help="Stop it instead, and write what you need to run it yourself.")
def reload(target: "options.Target", component: str, watch: bool, stop: bool) -> None:
    """Rebuild one controller from its checkout, and restart it."""
    from devenv.workflows import reload

    if watch and stop:
        raise click.UsageError("--watch and --stop exclude each other")
    if watch:
        with contextlib.suppress(KeyboardInterrupt):
            reload.watch(target, component)
    else:
        reload.reload(target, component, stop=stop)


@click.command()
@options.lab_options
@click.argument("node")
@click.argument("argv", metavar="[-- COMMAND...]", nargs=-1)
def ssh(target: "options.Target", node: str, argv: tuple[str, ...]) -> None:
    """Log in to the system that NODE was provisioned with, or run a command there."""
    from devenv.workflows import ssh

    arguments, variables = ssh.command(target, node, argv)
    os.execvpe(arguments[0], list(arguments), variables)


@click.command()
@options.lab_options
@options.json_option
def pivot(target: "options.Target", as_json: bool) -> None:
    """Move the controllers, Ironic and their objects to the workload cluster, or to a second cluster."""
    from devenv.workflows.pivot import pivot

    (output.print_json if as_json else output.print_status)(pivot(target))


@click.command()
@options.lab_options
@options.json_option
def repivot(target: "options.Target", as_json: bool) -> None:
    """Move them back to the cluster that `up` made."""
    from devenv.workflows.pivot import repivot

    (output.print_json if as_json else output.print_status)(repivot(target))


@click.group()
def image() -> None:
    """The node image that devenv builds."""


@image.command("build")
@options.lab_options
def build_image(target: "options.Target") -> None:
    """Build the Kubernetes node image into the cache, and print its path."""
    from devenv.workflows import image

    click.echo(image.build(target))


COMMANDS = provision, deprovision, reload, ssh, pivot, repivot, image
