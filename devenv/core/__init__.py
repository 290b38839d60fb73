"""What every lab is built on: the context, the interface of its parts, the transport, and the declared names."""

from devenv.core.context import Context, InContext
from devenv.core.parts import (
    Assembly,
    Check,
    Confirmation,
    Finding,
    OnLab,
    Part,
    Platform,
    Probe,
    Provider,
    Registrar,
    Restart,
)
from devenv.core.step_names import Steps
from devenv.core.transport import Transport
