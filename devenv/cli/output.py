"""Results go to standard output, and everything else to standard error."""

from collections.abc import Iterable

import click


def say(text: str) -> None:
    click.echo(text, err=True)


def warn(notices: Iterable[str]) -> None:
    for notice in notices:
        click.secho(f"! {notice}", fg="yellow", err=True)


def print_json(document: object) -> None:
    import json

    click.echo(json.dumps(document, indent=2))
