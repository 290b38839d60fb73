"""What a command leaves on a terminal of 80 columns."""

import contextlib
import os
import pty
import re
import subprocess

ERASE_LINE, LINE_UP = "\x1b[2K", "\x1b[1A"


def lines_left_by(lab, *arguments):
    """The live display only ever moves up and erases whole lines, so that is all that this terminal knows."""
    ours, theirs = pty.openpty()
    environment = lab.environment | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24", "PYTHONUTF8": "1"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([*lab.program, *arguments], env=environment, cwd=lab.folder, **streams) as command:
        os.close(theirs)
        written = b""
        with os.fdopen(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):  # Its end is an error.
            while more := screen.read(4096):
                written += more
    lines, row = {}, 0
    for piece in re.split(r"(\x1b\[[0-9;?]*[A-Za-z]|\n)", written.decode().replace("\r", "")):
        row += {"\n": 1, LINE_UP: -1}.get(piece, 0)
        if piece == ERASE_LINE or not piece.startswith(("\x1b", "\n")):
            lines[row] = "" if piece == ERASE_LINE else lines.get(row, "") + piece
    left = [lines.get(number, "").rstrip() for number in range(row)]
    assert command.returncode == 0, "\n".join(left)
    return left
