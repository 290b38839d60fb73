"""Tries whether the kernel lets this user have a rootless sandbox."""

from typing import Any

from devenv.helper import start


def main(_: dict[str, Any]) -> None:
    start.try_out()
