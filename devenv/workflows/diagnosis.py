"""Follows a node from its BMC to its BareMetalHost, and stops at the first broken link."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from devenv.backends.ironic_api import IronicNode
from devenv.components.enrollment.host_status import ironic_name
from devenv.components.nodes import bmc
from devenv.core import Assembly, OnLab
from devenv.documents import SETTLED
from devenv.errors import DevenvError
from devenv.model import hosts
from devenv.model.nodes import Node
from devenv.workflows import logs

AWAITS_AGENT = {"inspect wait", "clean wait", "wait call-back"}


@dataclass(frozen=True)
class Link:
    name: str
    ok: bool
    evidence: str
    remedy: str = ""

    def describe(self) -> str:
        return f"{'OK' if self.ok else 'FAIL'} - {self.name}: {self.evidence}\n{self.remedy}".strip()


class Chain(OnLab):
    """Each link returns its evidence, or raises with it."""

    def __init__(self, assembly: Assembly, node: Node) -> None:
        super().__init__(assembly)
        self._node = node

    def follow(self) -> Iterator[Link]:
        for name, examine in self._links():
            try:
                yield Link(name, True, examine())
            except DevenvError as error:
                yield Link(name, False, error.message, error.hint)
                return

    def _links(self) -> Iterator[tuple[str, Callable[[], str]]]:
        yield "BMC", self._bmc
        if self._should_have_an_agent():
            yield "power", self._power
            if self.lab.boots_agents and hosts.BOOT_INTERFACES[self._node.bmc.driver] == "ipxe":
                yield "DHCP", self._dhcp
                yield "iPXE", self._ipxe
            yield "agent", self._agent
        yield "Ironic", self._ironic
        yield "BareMetalHost", self._host

    @cached_property
    def _record(self) -> IronicNode | None:
        known = self.ironic.nodes()
        found = known.get(ironic_name(self.settings.namespace, self._node.name)) or known.get(self._node.name)
        return found and self.ironic.node(found["uuid"])

    def _should_have_an_agent(self) -> bool:
        try:
            record = self._record or {}
        except DevenvError:
            return False  # Its own link says so.
        return record.get("provision_state") in AWAITS_AGENT or "timeout" in (record.get("last_error") or "").lower()

    def _bmc(self) -> str:
        try:
            return f"{self._node.bmc.address} answers; the node is {bmc.power_state(self.transport, self._node)}"
        except DevenvError as error:
            raise DevenvError(error.message, hint="`devenv up` restores the BMC.") from error

    def _power(self) -> str:
        assert self._record is not None
        if self._record["provision_state"] in AWAITS_AGENT and bmc.power_state(self.transport, self._node) != "on":
            raise DevenvError("Ironic waits for the agent, but the node is off", hint="`devenv up` starts it again.")
        return "Ironic has switched the node on"

    def _dhcp(self) -> str:
        for check in self.assembly.platform.liveness_checks():
            check.probe()
        if "dnsmasq" not in self.assembly.provider.logs():
            return "this lab does not keep the DHCP server's log"
        # A DHCPv6 client may be known by its UUID, so any reply counts there.
        heard = self._lines("dnsmasq", f"DHCP[A-Z]+.*{self._node.mac}|DHCPREPLY")
        if not any(re.search("DHCPACK|DHCPREPLY", line) for line in heard):
            evidence = heard[-1] if heard else f"the DHCP server has heard nothing from {self._node.mac}"
            raise DevenvError(
                f"no lease: {evidence}\n{self._console_tail()}".strip(), hint="Check DHCP_HOSTS and DHCP_IGNORE."
            )
        return heard[-1]

    def _ipxe(self) -> str:
        log = self.assembly.platform.console_log(self._node)
        if log is None:
            return "the lab does not see its console"
        try:
            this_boot = log.read_text(errors="replace").rpartition("iPXE initialising")[2]
        except OSError:
            return "its console's log cannot be read"
        if failure := re.search(r".*(ipxe\.org/[0-9a-f]{8}|PXE boot failed|No bootable).*", this_boot):
            hint = "`devenv verify` checks that the agent's files are served."
            raise DevenvError(f"{failure.group().strip()}\n{self._console_tail()}", hint=hint)
        return "the console shows no error"

    def _agent(self) -> str:
        assert self._record is not None
        uuid = self._record["uuid"]
        # A refusal from before the node was last switched on was that of another agent.
        refused = self._lines("ironic", f"agent_token.*{uuid}|Successfully set node {uuid} power state to power on")
        if refused and "agent_token" in refused[-1]:
            raise DevenvError(
                f"Ironic refuses its token, as happens when a guest ignores the power button: {refused[-1]}",
                hint=f"Switch it off with `devenv exec -- virsh destroy {self._node.domain}`, then run `devenv up`.",
            )
        # When it restarts a node, Ironic forgets the agent's address but not its last heartbeat.
        known = self._record["driver_internal_info"]
        if "agent_url" in known and (heartbeat := known.get("agent_last_heartbeat")):
            return f"it last called Ironic at {heartbeat}"
        since = self._record["provision_updated_at"]
        raise DevenvError(
            f"it has not called Ironic, which has waited since {since}\n{self._console_tail()}".strip(),
            hint=f"It may still be booting; watch with `devenv console {self._node.name}`.",
        )

    def _ironic(self) -> str:
        if self._record is None:
            return "it answers, and does not know the node"
        state, error = self._record["provision_state"], self._record["last_error"]
        if error or "fail" in state:
            # Ironic only learns that the power stayed off; the emulator knows why.
            emulator = "sushy-tools" if self._node.bmc.is_redfish else f"vbmc-{self._node.index}"
            causes = self._lines(emulator, "Error (powering|changing power)")[-1:] if "power" in str(error) else []
            raise DevenvError(
                "\n".join([f"the node is `{state}`: {error}", *causes]), hint="`devenv logs ironic` has the details."
            )
        return f"the node is `{state}`"

    def _host(self) -> str:
        name = self._node.name
        host = self.kubernetes.get(hosts.HOST_API, "BareMetalHost", name, self.settings.namespace)
        if host is None:
            raise DevenvError(
                f"there is no BareMetalHost {name}", hint="`devenv up` applies it, unless SKIP_APPLY_BMH."
            )
        if error := host.get("status", {}).get("errorMessage"):
            raise DevenvError(error, hint="`devenv logs bmo` has the details.")
        state = self.assembly.registrar.states().get(name, "unregistered")
        if state not in SETTLED and (errors := self._lines("bmo", f'(?i)error.*"{name}"')):
            raise DevenvError(f"the host is `{state}`, and the operator says: {errors[-1]}")
        return f"the host is `{state}`"

    def _lines(self, log: str, pattern: str) -> list[str]:
        text = logs.read(self.assembly, log) if log in self.assembly.provider.logs() else ""
        return [line.strip()[:500] for line in text.splitlines() if re.search(pattern, line)]

    def _console_tail(self) -> str:
        return self.assembly.platform.console_tail(self._node, 8)


def broken_links(assembly: Assembly, most: int = 3) -> Iterator[tuple[Node, Link]]:
    """The first broken link of the nodes that are not settled, the failed ones first."""
    try:
        states = assembly.registrar.states()
    except DevenvError:
        states = {}
    unsettled = [node for node in assembly.lab.nodes if states.get(node.name) not in SETTLED]
    for node in sorted(unsettled, key=lambda node: "fail" not in states.get(node.name, ""))[:most]:
        yield from ((node, link) for link in Chain(assembly, node).follow() if not link.ok)
