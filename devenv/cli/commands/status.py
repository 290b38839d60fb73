from typing import TYPE_CHECKING

import click

from devenv.cli import options
from devenv.cli.output import print_json

if TYPE_CHECKING:
    from devenv.phases.target import Target


SECONDS_BETWEEN_LOOKS = 2


@click.command("status")
@options.lab_options
@options.json_option
@click.option("--watch", is_flag=True, help="Keep showing it, until Ctrl-C.")
def command(target: "Target", as_json: bool, watch: bool) -> None:
    """Show the lab's nodes, services and endpoints."""
    from devenv.engine import scope
    from devenv.phases import sites, status

    shown = None
    while True:
        document = status.document(sites.existing_site(target))
        if document != shown:
            _show(shown := document, as_json=as_json, clear=watch)
        if not watch:
            return
        scope.checkpoint(SECONDS_BETWEEN_LOOKS)


def _show(document: dict[str, object], *, as_json: bool, clear: bool) -> None:
    if as_json:
        print_json(document)
        return
    from devenv.cli.tables import show, status_view

    if clear:
        click.clear()
    show(status_view(document))
