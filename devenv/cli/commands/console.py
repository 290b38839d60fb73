from typing import TYPE_CHECKING

import click

from devenv.cli import options

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.command("console")
@options.lab_options
@click.argument("node")
def command(target: "Target", node: str) -> None:
    """Attach to a node's serial console; Ctrl-] leaves it. In a pipe, print what it has shown."""
    import os
    import sys

    from devenv.errors import UsageError
    from devenv.phases import sites

    site = sites.existing_site(target)
    found = site.lab.node(node)
    argv, log = site.platform.console_command(found), site.platform.console_log(found)
    if argv is None or log is None:
        raise UsageError(f"{found.name} is not a VM, so it has no console")
    if sys.stdin.isatty() and sys.stdout.isatty() and site.platform.power().get(found.name) == "on":
        os.execvp(argv[0], argv)
    if not log.exists():
        raise UsageError(f"{found.name} does not exist just now", hint="Run `devenv up`.")
    click.echo(log.read_bytes(), nl=False)
