from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from devenv.cli import options, output

if TYPE_CHECKING:
    from devenv.documents import CacheEntry


@click.group()
def cache() -> None:
    """Show the downloads and builds that labs share, and remove those that no lab uses."""


@cache.command("list")
@options.lab_options
@options.json_option
def list_cache(target: "options.Target", as_json: bool) -> None:
    """Show each entry, with its size and the labs that use it."""
    from devenv.workflows.cache import contents

    document = contents(target)
    if as_json:
        output.print_json(document)
        return
    entries = document["entries"]
    _show(entries)
    unused = [entry for entry in entries if not entry["used_by"]]
    output.say(f"{document['folder']} holds {_size(entries)}, of which `devenv cache prune` frees {_size(unused)}.")


@cache.command()
@options.lab_options
@options.json_option
@click.option("--dry-run", is_flag=True, help="Only show what would be removed.")
def prune(target: "options.Target", as_json: bool, dry_run: bool) -> None:
    """Remove the entries that no lab uses. A lab that is down uses none."""
    from devenv.workflows.cache import prune

    document = prune(target, dry_run=dry_run)
    if as_json:
        output.print_json(document)
        return
    _show(document["removed"])
    freed = f"{'Would free' if dry_run else 'Freed'} {_size(document['removed'])} in {document['folder']}"
    output.say(f"{freed}; {_size(document['kept'])} is in use.")


def _show(entries: Sequence["CacheEntry"]) -> None:
    from devenv.cli import tables

    if rows := [(entry["name"], _size([entry]), ", ".join(entry["used_by"]) or "-") for entry in entries]:
        tables.show(tables.table(("ENTRY", "SIZE", "USED BY"), rows))


def _size(entries: Sequence["CacheEntry"]) -> str:
    from rich.filesize import decimal

    return decimal(sum(entry["bytes"] for entry in entries))
