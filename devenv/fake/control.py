"""The client of a running simulator's control socket."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import httpx
from pydantic import ValidationError

from devenv.errors import DevenvError, UsageError
from devenv.fake.config import first_problem
from devenv.fake.faults import Fault
from devenv.fake.kinds import FaultKind, KubeletState


class SimulatorDownError(DevenvError):
    """Nothing answers on the control socket."""


@dataclass(frozen=True)
class SimulatorControl:
    socket: Path

    def power_states(self) -> dict[str, Literal["on", "off"]]:
        return dict(self._call("GET", "/power"))

    def kubelets(self) -> dict[str, KubeletState]:
        """What the kubelet of each node would report, if the node ran one."""
        return dict(self._call("GET", "/kubelets"))

    def reload(self) -> None:
        """Read the nodes from the configuration file again. Nodes that remain in it are not disturbed."""
        self._call("POST", "/reload")

    def add_fault(
        self,
        node: str,
        kind: FaultKind,
        *,
        seconds: float | None = None,
        times: int | None = None,
        delay: float | None = None,
    ) -> Fault:
        """Add a fault, in place of any of the same kind on that node."""
        for name, limit in (("duration", seconds), ("number of times", times)):
            if limit is not None and limit <= 0:
                raise UsageError(f"a fault's {name} must be above zero")
        if kind is FaultKind.NODE_NOT_READY:
            times = times or 1  # A reboot mends it, as it mends a hung kubelet.
        options = {"expires": seconds and time.time() + seconds, "times": times, "delay": delay}
        given = {name: value for name, value in options.items() if value is not None}
        try:
            fault = Fault.model_validate({"node": node, "kind": kind, **given})
        except ValidationError as error:
            raise UsageError(first_problem(error)) from None
        self._call("POST", "/faults", content=fault.model_dump_json())
        return fault

    def faults(self) -> list[Fault]:
        return [Fault.model_validate(fault) for fault in self._call("GET", "/faults")]

    def clear_faults(self, node: str | None = None, kind: FaultKind | None = None) -> list[Fault]:
        """Clear all faults, or those of one node or kind, and return them."""
        filters = {name: value for name, value in (("node", node), ("kind", kind)) if value is not None}
        return [Fault.model_validate(fault) for fault in self._call("DELETE", "/faults", params=filters)]

    def _call(self, method: str, path: str, **options: Any) -> Any:
        # There is no TLS on this socket, and loading the system's CAs would be most of the call's time.
        transport = httpx.HTTPTransport(uds=str(self.socket), verify=False)
        try:
            with httpx.Client(transport=transport, timeout=30, trust_env=False) as client:
                response = client.request(method, f"http://simulator{path}", **options)
        except httpx.TransportError as error:
            message = f"the node simulator does not answer on {self.socket}: {error}"
            raise SimulatorDownError(message, hint="Run `devenv up` to start it.") from error
        if response.is_error:
            raise (UsageError if response.is_client_error else DevenvError)(response.text)
        return response.json()
