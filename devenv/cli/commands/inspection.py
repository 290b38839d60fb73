"""The commands that tell about a lab, or lead into it."""

import os
import sys
from functools import partial

import click

from devenv.cli import options, output
from devenv.errors import DevenvError

END_OF_EACH = 10  # Lines.


@click.command()
@options.lab_options
@options.json_option
@click.option("--watch", is_flag=True, help="Keep showing it, until Ctrl-C.")
@click.option("--wide", is_flag=True, help="Add every node, MAC addresses, URLs, and the controllers' versions.")
def status(target: "options.Target", as_json: bool, watch: bool, wide: bool) -> None:
    """Show the lab's nodes, clusters and services."""
    from devenv.workflows import status

    show = output.print_json if as_json else partial(output.print_status, wide=wide)
    if not watch:
        show(status.status(target))
    elif as_json or not sys.stdout.isatty():
        for document in status.changes(target):
            show(document)
    else:
        from rich.live import Live

        from devenv.cli.tables import new_console

        documents = status.changes(target)
        first = output.status_view(next(documents), wide=wide, fits=True)
        # It draws each second, and so follows the terminal's size.
        with Live(first, console=new_console(), screen=True, refresh_per_second=1) as screen:
            for document in documents:
                screen.update(output.status_view(document, wide=wide, fits=True), refresh=True)


@click.command("list")
@options.lab_options
@options.json_option
def list_labs(target: "options.Target", as_json: bool) -> None:
    """Show all of your labs."""
    from devenv.cli.tables import show, table
    from devenv.workflows.list_labs import list_labs

    document = list_labs(target.environ)
    if as_json:
        output.print_json(document)
    elif labs := document["labs"]:
        rows = [(lab["lab"], lab["cluster"], lab["nodes"], lab["state"], lab["working_dir"]) for lab in labs]
        show(table(("LAB", "CLUSTER", "NODES", "STATE", "FOLDER"), rows))
        target.reporter.warn(
            f"in lab {lab['lab']}, {name} does not answer" for lab in labs for name in lab["not_answering"]
        )
    else:
        output.say("You have no labs. `devenv up` makes one.")


@click.command()
@options.shape_options
@options.json_option
def env(target: "options.Target", as_json: bool) -> None:
    """Print the lab's settings and credentials. Load them with `eval "$(devenv env)"`."""
    from devenv.config import shell_exports
    from devenv.workflows.env import env

    if as_json:
        output.print_json(env(target))
    else:
        click.echo(shell_exports(env(target)), nl=False)


@click.command("exec", context_settings={"allow_interspersed_args": False})
@options.lab_options
@click.argument("argv", metavar="-- COMMAND...", nargs=-1, required=True)
def exec_command(target: "options.Target", argv: tuple[str, ...]) -> None:
    """Run a command inside the lab. It has kubectl, baremetal, openstack, clusterctl and kustomize on its PATH."""
    from devenv.workflows import env

    arguments, variables = env.command(target, argv)
    try:
        os.execvpe(arguments[0], list(arguments), variables)
    except OSError as error:
        raise DevenvError(f"cannot run {arguments[0]}: {error.strerror}") from error


@click.command()
@options.lab_options
@click.argument("node")
def console(target: "options.Target", node: str) -> None:
    """Attach to a node's serial console. Ctrl-] leaves it. In a pipe, print what it has shown."""
    from devenv.workflows import console

    if sys.stdin.isatty() and sys.stdout.isatty() and (argv := console.attach_command(target, node)):
        os.execvp(argv[0], argv)
    click.echo(console.output(target, node), nl=False)


@click.command()
@options.lab_options
@click.argument("services", metavar="[SERVICE...]", nargs=-1)
@options.follow_option
@click.option("-n", "--lines", type=click.IntRange(0), help="Only this many of the last lines of each log.")
@options.since_option
@click.option("--bundle", type=click.Path(dir_okay=False), help="Write all logs and state, redacted, to this .tar.gz.")
def logs(
    target: "options.Target",
    services: tuple[str, ...],
    follow: bool,
    lines: int | None,
    since: int | None,
    bundle: str | None,
) -> None:
    """Print the logs of services or nodes. Several are merged by time; without a name, print the end of each."""
    from devenv.workflows import load, logs

    if bundle and (services or follow or since or lines is not None):
        target.reporter.warn(["a bundle holds every log, whatever names and other options are given"])
    assembly = load.existing(target)
    if bundle:
        from pathlib import Path

        from devenv.workflows.bundle import write

        write(assembly, Path(bundle))
    elif services or follow or since:
        chosen = logs.sources(assembly, services) if services else assembly.provider.logs()
        excerpt = logs.Excerpt(chosen, target.reporter.warn, since=since)
        lines = END_OF_EACH if lines is None and not (services or since) else lines
        for text in excerpt.follow(lines) if follow else [excerpt.read(lines)]:
            click.echo(text, nl=False)
    else:
        for name in assembly.provider.logs():
            click.secho(f"==> {name} <==", bold=True)
            click.echo(logs.read(assembly, name, END_OF_EACH if lines is None else lines))


@click.command()
@click.argument("node", required=False)
@options.shape_options
@options.json_option
def doctor(target: "options.Target", node: str | None, as_json: bool) -> None:
    """Examine this machine and the lab, or say why NODE is stuck."""
    from devenv.workflows import doctor

    results = doctor.examine(target, node)
    if as_json:
        output.print_json(doctor.document(results, node))
    else:
        for result in results:
            click.secho(output.aimed(result.describe()), fg="green" if result.ok else "red")
    if status := doctor.exit_status(results):
        raise SystemExit(status)


COMMANDS = status, list_labs, env, exec_command, console, logs, doctor
