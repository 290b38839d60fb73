"""Killing devenv in mid-step.

`python -m tests.support.crashing SIGNAL TEXT COMMAND...` does so inside a host lab's machine.
"""

import signal
import subprocess
import sys

SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
KEPT = ("keepsake", "folder")


def kill_at(process, text, number):
    """Signal the command as soon as it has printed `text`."""
    said = []
    assert any(text in line or said.append(line) for line in process.stderr), f"it never said {text!r}: {said[-9:]}"
    process.send_signal(number)
    process.communicate(timeout=300)
    may_have_ended = process.args[-1] == "down"  # It can be quicker than the signal.
    assert process.returncode in {-signal.SIGKILL if number == signal.SIGKILL else 130, *[0] * may_have_ended}


def planned_steps(lab):
    """They come from the plan, so that a new step is covered by itself."""
    return list(dict.fromkeys(change["step"] for change in lab.json("plan")["changes"]))


def steps_of(lab):
    """Those after `prepare`."""
    lab.run("prepare")
    return planned_steps(lab)


def removed(lab, leaves_nothing):
    lab.run("down")
    leaves_nothing()
    assert {one["kind"] for one in lab.resources()} <= set(KEPT)
    lab.run("down", "--purge")
    assert not lab.working_dir.exists()


def crash_in(lab, steps, leaves_nothing, *, finish):
    """After a crash at the step's first line, `up` must finish the lab, or else `down` must clear it as it is."""
    for count, step in enumerate(steps):
        lab.kill_during("up", f" {step}: ", SIGNALS[(count + finish) % len(SIGNALS)])
        if finish:
            assert lab.up()["ready"], step
        removed(lab, leaves_nothing)


def crash_in_down(lab, leaves_nothing):
    """`down` is killed at each thing in turn, so each attempt gets a little further."""
    lab.up()
    resources = lab.resources()[::-1]
    resources.sort(key=lambda one: one["kind"] == "path")
    for count, resource in enumerate(one for one in resources if one["kind"] not in KEPT):
        if resource in lab.resources():
            label = resource["name"] if resource["kind"] == "path" else f"{resource['kind']} "
            lab.kill_during("down", f"removing {label}", SIGNALS[count % len(SIGNALS)])
    removed(lab, leaves_nothing)


if __name__ == "__main__":
    with subprocess.Popen(sys.argv[3:], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as command:
        kill_at(command, sys.argv[2], int(sys.argv[1]))
