"""`python -m benchmarks.picture [OPTIONS OF UP]`: draws docs/up.svg, from a real `devenv up` in tmux."""

import io
import os
import shlex
import subprocess
import sys

from rich.console import Console
from rich.text import Text

from tests.support.labs import CHECKOUT, DEVENV

COLUMNS = 80


def main():
    def tmux(*arguments):
        return subprocess.check_output([*server, *arguments], text=True)

    server, options = ["tmux", "-L", f"devenv-picture-{os.getpid()}"], sys.argv[1:]
    command = f"{shlex.join([str(DEVENV), 'up', *options])}; {shlex.join(server)} wait-for -S ended; sleep 60"
    tmux("new-session", "-d", "-x", str(COLUMNS), "-y", "60", command)
    try:
        tmux("wait-for", "ended")
        screen = tmux("capture-pane", "-p", "-e").rstrip()
    finally:
        tmux("kill-server")
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text.from_ansi(f"$ {shlex.join(['devenv', 'up', *options])}\n{screen}"))
    svg = console.export_svg(title="devenv", unique_id="up")
    # Without the fonts, which rich would have the reader's browser download.
    start, end = svg.index("@font-face"), svg.index(".up-matrix")
    lines = (svg[:start] + svg[end:]).splitlines()
    (CHECKOUT / "docs/up.svg").write_text("".join(f"{line}\n" for line in lines if "Generated with" not in line))


if __name__ == "__main__":
    main()
