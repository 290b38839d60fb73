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


def print_status(status: "Status", *, as_json: bool) -> None:
    if as_json:
        print_json(status)
    else:
        from devenv.cli.tables import show, status_view

        show(status_view(status))


def print_outcome(status: "Status", *, until: str, as_json: bool) -> None:
    """The end of `up`, or of a command for one of its phases."""
    if as_json:
        print_json(status)
    elif until in ("launch", "verify"):
        say("")
        print_status(status, as_json=False)
        say(f'\nTo use it from your shell: eval "$(devenv env{lab_flag(status["lab"])})"')
