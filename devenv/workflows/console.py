"""`console`: a VM's serial console."""

from devenv.engine import logfiles
from devenv.errors import UsageError
from devenv.workflows import load
from devenv.workflows.target import Target


def attach_command(target: Target, name: str) -> list[str] | None:
    """None unless the node is a VM that is switched on."""
    assembly = load.existing(target)
    node = assembly.lab.node(name)
    argv = assembly.platform.console_command(node)
    return argv if argv and assembly.platform.power().get(node.name) == "on" else None


def output(target: Target, name: str) -> bytes:
    assembly = load.existing(target)
    node = assembly.lab.node(name)
    if (log := assembly.platform.console_log(node)) is None:
        raise UsageError(f"{node.name} is not a VM, so it has no console")
    if not log.exists():
        raise UsageError(f"{node.name} does not exist just now", hint="Run `devenv up`.")
    return logfiles.Reader(log).read()
