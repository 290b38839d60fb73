"""The two ways in which a node says no."""


class CommandError(Exception):
    """The agent understood a command, and failed. The text has the key words of the real agent's error."""


class BadRequestError(Exception):
    """A Redfish request names something that a node does not have, or gives a value that it does not take."""
