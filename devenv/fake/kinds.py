"""The kinds of fault, apart from the rest so that the command line can list them without a slow import."""

from enum import StrEnum
from typing import Literal

KubeletState = Literal["off", "ready", "not-ready"]


class FaultKind(StrEnum):
    BMC_DOWN = "bmc-down"
    BMC_SLOW = "bmc-slow"
    BMC_UNAUTHORIZED = "bmc-unauthorized"
    POWER_STUCK = "power-stuck"
    AGENT_SILENT = "agent-silent"
    INSPECT_FAILS = "inspect-fails"
    CLEAN_FAILS = "clean-fails"
    DEPLOY_FAILS = "deploy-fails"
    NODE_NOT_READY = "node-not-ready"
