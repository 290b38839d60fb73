"""Doing what devenv advises, word for word."""

import re
import shlex


def commands_in(advice):
    """Those of the last remedy in the text, each as the arguments of devenv."""
    remedies = re.findall(r"[Rr]un (`devenv [^`]+`(?:, then `devenv [^`]+`)*)", advice)
    assert remedies, f"no remedy in:\n{advice}"
    return [shlex.split(command) for command in re.findall(r"`devenv ([^`]+)`", remedies[-1])]


def follow(lab, advice):
    """Each command must succeed. Returns them as text."""
    commands = commands_in(advice)
    for command in commands:
        lab.run(*command)
    return list(map(" ".join, commands))


def recover(lab):
    """`up`, followed at most by the remedy that it prints. Returns that remedy's commands."""
    done = lab.run("up", status=None)
    assert done.returncode in (0, 1), done.stderr
    print(done.stderr[-3000:] if done.returncode else "")
    return follow(lab, done.stderr) if done.returncode else []


def assert_not_ready(lab, words):
    """`status`, `verify` and `doctor` agree, and each gives the reason. Returns what `verify` advises."""
    status = lab.json("status")
    assert not status["ready"]
    assert words in "\n".join(status["problems"])
    assert words in lab.run("doctor", status=1).stdout
    verified = lab.run_with("from devenv.workflows import verify; verify.SECONDS_OF_RETRIES = 0", "verify", status=1)
    assert words in verified.stdout
    return verified.stderr
