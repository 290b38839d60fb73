"""Failures that devenv can explain, each with its exit status."""


class DevenvError(Exception):
    """A step or check failed. The message says what and why; the hint says what to do."""

    exit_status = 1
    step = ""

    def __init__(self, message: str, *, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return self.message  # It may have grown since the error was raised.


class UsageError(DevenvError):
    """Bad usage or configuration, found before anything changed."""

    exit_status = 2


class HostError(DevenvError):
    """The host lacks something."""

    exit_status = 3


class InterruptError(DevenvError):
    """The user asked us to stop. What to do next depends on the command, so the hint is the caller's to add."""

    exit_status = 130

    def __init__(self) -> None:
        super().__init__("interrupted")
