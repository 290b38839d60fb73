import time

import click

from devenv.cli import options, output

SECONDS_BETWEEN_LOOKS = 2


@click.command("status")
@options.lab_options
@options.json_option
@click.option("--watch", is_flag=True, help="Keep showing it, until Ctrl-C.")
def command(target: "options.Target", as_json: bool, watch: bool) -> None:
    """Show the lab's nodes, services and endpoints."""
    from devenv.workflows.status import status

    shown = None
    while True:
        if (document := status(target)) != shown:
            if watch and not as_json:
                click.clear()
            output.print_status(shown := document, as_json=as_json)
        if not watch:
            return
        time.sleep(SECONDS_BETWEEN_LOOKS)
