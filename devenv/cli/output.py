"""Results go to standard output, and everything else to standard error."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from devenv.documents import Status


def say(text: str) -> None:
    click.echo(text, err=True)


def print_json(document: object) -> None:
    import json

    click.echo(json.dumps(document, indent=2))


def lab_flag(lab: str) -> str:
    """What a command that we suggest needs, to act on the same lab."""
    return "" if lab == "default" else f" --lab {lab}"


def print_status(status: "Status") -> None:
    from devenv.cli.tables import show, status_view

    show(status_view(status))
