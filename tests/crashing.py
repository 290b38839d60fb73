"""Killing devenv in mid-step. `python -m tests.crashing SIGNAL TEXT COMMAND...` does so inside a host lab's machine."""

import signal
import subprocess
import sys

SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)


def kill_at(process, text, number):
    """Signal the command as soon as it has printed `text`."""
    said = []
    assert any(text in line or said.append(line) for line in process.stderr), f"it never said {text!r}: {said[-9:]}"
    process.send_signal(number)
    process.communicate(timeout=300)
    assert process.returncode in (0, -signal.SIGKILL if number == signal.SIGKILL else 130)


def steps_of(lab):
    """They come from the plan, so that a new step is covered by itself."""
    lab.run("prepare")
    return list(dict.fromkeys(change["step"] for change in lab.json("plan")["changes"]))


def crash_in(lab, steps, leaves_nothing, *, finish):
    """After each crash, `up` must finish the lab, or else `down` must clear it as it is."""
    for count, step in enumerate(steps):
        lab.kill_during("up", f" {step}: creating", SIGNALS[(count + finish) % len(SIGNALS)])
        if finish:
            assert lab.up()["ready"], step
        lab.run("down", "--purge")
        leaves_nothing()


def crash_in_down(lab, leaves_nothing):
    """`down` is killed at each thing in turn, so each attempt gets a little further."""
    lab.up()
    resources = lab.resources()[::-1]
    for count, resource in enumerate(one for one in resources if one["kind"] not in ("path", "keepsake", "folder")):
        if resource in lab.resources():
            lab.kill_during("down", f"removing {resource['kind']} ", SIGNALS[count % len(SIGNALS)])
    lab.run("down", "--purge")
    leaves_nothing()


if __name__ == "__main__":
    with subprocess.Popen(sys.argv[3:], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as command:
        kill_at(command, sys.argv[2], int(sys.argv[1]))
