"""Results go to standard output, and everything else to standard error."""

import re
import sys
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from devenv.cli.status_view import StatusView
    from devenv.documents import Status


def say(text: str) -> None:
    click.echo(text, err=True)


def print_json(document: object) -> None:
    import json

    click.echo(json.dumps(document, indent=2))


def hanging(text: str, indent: int) -> str:
    """For a terminal, text that follows a heading of this width is wrapped beside that heading."""
    if not sys.stdout.isatty():
        return text
    import shutil
    import textwrap

    width = max(shutil.get_terminal_size().columns - indent, 20)
    return f"\n{' ' * indent}".join(textwrap.wrap(text, width, break_on_hyphens=False))


def lab_flag(lab: str) -> str:
    """What a command that we suggest needs, to act on the same lab."""
    return "" if lab == "default" else f" --lab {lab}"


def aimed(advice: str) -> str:
    """The advice, with this command's --lab and --config added to each command in it that names no lab."""
    flags = click.get_current_context().meta.get("flags", "")
    command = r"`devenv (?!list|cache)(?:(?:deprovision|provision|fault|ipxe|snapshot|e2e) \w+|\w+)\b(?![^`]*--lab)"
    return re.sub(command, lambda found: found[0] + flags, advice)


def status_view(status: "Status", *, wide: bool = False, fits: bool = False) -> "StatusView":
    from devenv.cli.status_view import StatusView

    return StatusView({**status, "warnings": list(map(aimed, status["warnings"]))}, wide, fits)


def print_status(status: "Status", *, wide: bool = False) -> None:
    from devenv.cli.tables import show

    show(status_view(status, wide=wide))
