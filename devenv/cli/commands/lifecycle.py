"""The commands that build a lab, or say what building it would do, and the one that removes it."""

from functools import partial
from typing import Any

import click

from devenv.cli import options, output

PHASES = {
    "prepare": "Install missing packages, and fill the cache.",
    "configure": "Prepare, then make the networks, nodes and BMCs.",
    "launch": "Configure, then start the services and register the hosts.",
}


@click.command()
@options.shape_options
@click.option("--from", "origin", metavar="SNAPSHOT", help="Make a new lab from a snapshot: NAME, LAB:NAME or a file.")
@options.until_option
@options.recreate_option
@options.yes_option
@options.json_option
@click.option("--timeline", type=click.Path(dir_okay=False), help="Draw the steps over time in this SVG file.")
def up(target: "options.Target", until: str, as_json: bool, **given: Any) -> None:
    """Build the lab, or whatever of it is missing. It ends when every host is available."""
    from devenv.workflows.up import up

    status = up(target, until=until, **given)
    if as_json:
        output.print_json(status)
    elif until in ("launch", "verify"):
        output.say("")
        output.print_status(status)
        output.say(f'\nTo use it from your shell: eval "$(devenv env{output.lab_flag(target.lab)})"')


def _phase(name: str) -> click.Command:
    """`up --until NAME`, as a command of its own."""
    assert up.callback
    left_out = {"until", "timeline", "origin", *(() if name == "launch" else ["yes"])}
    params = [option for option in up.params if option.name not in left_out]
    return click.Command(name, callback=partial(up.callback, until=name), params=params, help=PHASES[name])


@click.command()
@options.shape_options
@options.until_option
@options.recreate_option
@options.json_option
def plan(target: "options.Target", until: str, recreate: bool, as_json: bool) -> None:
    """Show what `up` would change, and change nothing."""
    from devenv.workflows.plan import plan

    document = plan(target, until=until, recreate=recreate)
    if as_json:
        output.print_json(document)
    else:
        lines = ["{step:<20} {action:<7} {resource}".format_map(change) for change in document["changes"]]
        click.echo("\n".join(lines) or "Nothing to change.")


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False))
@options.shape_options
def render(target: "options.Target", folder: str) -> None:
    """Write the lab's manifests and configuration files to DIR."""
    from pathlib import Path

    from devenv.workflows.render import render

    output.say(f"Wrote {len(render(target, Path(folder)))} files to {folder}.")


@click.command()
@options.shape_options
@click.option("--update", is_flag=True, help="Let the lab move on to what its branches and tags name now.")
def fetch(target: "options.Target", update: bool) -> None:
    """Fill the cache, so that `up` needs no network. It takes no root, and installs no packages."""
    from devenv.workflows.fetch import fetch

    fetch(target, update=update)


@click.group()
def ipxe() -> None:
    """Build iPXE firmware from source."""


@ipxe.command("build")
@options.lab_options
def ipxe_build(target: "options.Target") -> None:
    """Build it into the cache, and print the folder. A lab with BUILD_IPXE=true serves it."""
    from devenv.workflows import ipxe

    click.echo(ipxe.build(target))


@click.command()
@options.lab_options
@click.option("--cluster", "with_cluster", is_flag=True, help="Check the workload cluster too.")
def verify(target: "options.Target", with_cluster: bool) -> None:
    """Check the running lab, and say OK or FAIL for each check."""
    from devenv.engine import events
    from devenv.engine.lines import describe_check
    from devenv.workflows import verify

    def show_checks(event: events.Event) -> None:
        if isinstance(event, events.Checked):
            click.secho(describe_check(event), fg="green" if event.failure is None else "red")

    verify.verify(target, show_checks, cluster=with_cluster)


@click.command()
@options.lab_options
@click.argument("service")
def restart(target: "options.Target", service: str) -> None:
    """Restart a service, and wait until it answers. `status --json` lists the services."""
    from devenv.workflows.restart import restart

    restart(target, service)


@click.command()
@options.lab_options
@click.option("--purge", is_flag=True, help="Also remove its certificates, credentials, logs, snapshots and folder.")
def down(target: "options.Target", purge: bool) -> None:
    """Remove the lab, with its disks."""
    from devenv.workflows.down import down

    down(target, purge=purge)


COMMANDS = up, *map(_phase, PHASES), plan, render, fetch, ipxe, verify, restart, down
