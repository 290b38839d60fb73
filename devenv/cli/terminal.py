"""A workflow's reports, on standard error: a live display on a terminal, and timestamped lines anywhere else."""

import contextlib
import sys
from collections.abc import Iterable
from functools import partial

import click

from devenv.cli import output
from devenv.cli.notices import condensed
from devenv.engine import events
from devenv.engine.lines import Lines
from devenv.workflows.target import Reporter


class Terminal(Reporter):
    def __init__(self, *, verbose: bool = False) -> None:
        self._verbose = verbose

    def say(self, text: str) -> None:
        output.say(text)

    def warn(self, notices: Iterable[str]) -> None:
        for notice in condensed(notices):
            click.secho(f"! {output.aimed(notice)}", fg="yellow", err=True)

    def progress(self) -> contextlib.AbstractContextManager[events.Listener]:
        if not sys.stderr.isatty():
            return contextlib.nullcontext(Lines(partial(print, file=sys.stderr, flush=True)))
        from devenv.cli.live import LiveView

        return LiveView(verbose=self._verbose)
