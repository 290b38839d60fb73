import click

from devenv.cli import options, output


@click.group("provision")
def command() -> None:
    """Put an image on a host, or a workload cluster on the lab."""


@command.command()
@options.lab_options
@click.argument("node")
@click.option("--image", metavar="FILE_OR_URL", help="A whole-disk image.  [default: the built-in test image]")
def host(target: "options.Target", node: str, image: str | None) -> None:
    """Write an image to NODE, with your SSH key on its config drive."""
    from devenv.workflows.provision import provision_host

    provision_host(target, node, image)


@command.command()
@options.lab_options
@click.option("--render", is_flag=True, help="Only print the manifests. The lab need not be running.")
@click.option("--fake-api", is_flag=True, help="Write the test image, and let FKAS play Kubernetes, as on fake nodes.")
def cluster(target: "options.Target", render: bool, fake_api: bool) -> None:
    """Create a workload cluster, and wait until its machines run."""
    import shlex

    from devenv.backends.files import as_yaml
    from devenv.workflows.provision import cluster_objects, provision_cluster

    if render:
        click.echo(as_yaml(*cluster_objects(target, fake_api=fake_api)), nl=False)
    else:
        kubeconfig = shlex.quote(str(provision_cluster(target, fake_api=fake_api)))
        output.say(
            f"To use it: devenv exec{output.lab_flag(target.lab)} -- kubectl --kubeconfig {kubeconfig} get nodes"
        )
