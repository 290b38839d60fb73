"""What every lab is built on: the context, the interface of its parts, the transport, and the declared names."""

from devenv.core.context import Context, InContext
from devenv.core.parts import Assembly, Check, Confirmation, Finding, Part, Platform, Provider, Registrar
from devenv.core.step_names import Steps
from devenv.core.transport import Transport

__all__ = [
    "Assembly",
    "Check",
    "Confirmation",
    "Context",
    "Finding",
    "InContext",
    "Part",
    "Platform",
    "Provider",
    "Registrar",
    "Steps",
    "Transport",
]
