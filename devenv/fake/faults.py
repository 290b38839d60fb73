"""The faults that a simulated node can have."""

import time

from pydantic import BaseModel, ConfigDict, Field

from devenv.fake.kinds import FaultKind


class Fault(BaseModel):
    """A fault lasts until it is cleared, has expired or has struck `times` times, whichever comes first."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    node: str
    kind: FaultKind
    expires: float | None = None  # By the wall clock, so that it holds across a restart.
    times: int | None = Field(default=None, ge=0)
    delay: float = Field(default=10, gt=0)  # The seconds for which bmc-slow holds each request.

    @property
    def seconds_left(self) -> float | None:
        return None if self.expires is None else max(0, self.expires - time.time())

    @property
    def active(self) -> bool:
        return self.times != 0 and self.seconds_left != 0


def injected(kind: FaultKind) -> str:
    """The error that Ironic is given, worded so that nobody takes it for a real one."""
    return f"injected fault: {kind}"
