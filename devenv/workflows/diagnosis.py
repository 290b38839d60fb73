"""Follows a node from its BMC to its BareMetalHost and any Machine on it, and stops at the first broken link."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from devenv.backends.ironic_api import IronicNode
from devenv.backends.kube import Object
from devenv.components.enrollment import stalls
from devenv.components.enrollment.host_status import ironic_name_of
from devenv.components.enrollment.placement import Placement
from devenv.components.enrollment.states import row_of
from devenv.components.enrollment.wait_ironic import by_node_name
from devenv.components.nodes import bmc
from devenv.core import Assembly, OnLab
from devenv.core.conditions import Condition, Stage
from devenv.engine import Question
from devenv.errors import DevenvError
from devenv.model import hosts
from devenv.model.nodes import Node
from devenv.workflows import logs
from devenv.workflows.health import Health
from devenv.workload.chain import MachineChain, is_a_machines

SECONDS_AFTER_A_FAILURE = 30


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
        self._node, self._examining = node, "BMC"

    def follow(self, seconds: float) -> list[Link]:
        """A service in trouble comes first, as the likely cause of whatever else is broken."""
        health, links = Health(self.assembly, seconds), list[Link]()
        chain = Question(partial(self._follow, links), seconds)
        if troubles := [why for why in (health.why_some_do_not_run(), health.why_some_do_not_answer()) if why]:
            return [Link("services", False, "\n".join(troubles), "Run `devenv up`.")]
        if error := chain.failure():
            return [*links, Link(self._examining, False, error.message, error.hint or self._way_out())]
        return links

    def _follow(self, links: list[Link]) -> None:
        for name, examine in self._links():
            self._examining = name
            links.append(Link(name, True, examine()))

    def _way_out(self) -> str:
        def ask() -> str:
            registrar, name = self.assembly.registrar, self._node.name
            return registrar.way_out([self._condition or Condition(name, "unregistered", Stage.ENROLLING)])

        return Question(ask, 1.5).answer_or("Run `devenv up`.")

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
        if (host := self._host_object()) and is_a_machines(host):
            yield from MachineChain(self.assembly, host).links()

    def _host_object(self) -> Object | None:
        return Placement.of(self.assembly.registrar).hosts.get(self._node.name)

    @property
    def _condition(self) -> Condition | None:
        return self.assembly.registrar.conditions().get(self._node.name)

    @cached_property
    def _record(self) -> IronicNode | None:
        known, name = by_node_name(self.lab, self.ironic.nodes()), self._node.name
        if self.assembly.registrar.hosts_hold_the_state and (host := self._host_object()):
            name = ironic_name_of(host)
        return self.ironic.node(known[name]["uuid"]) if name in known else None

    def _should_have_an_agent(self) -> bool:
        try:
            record = self._record
        except DevenvError:
            return False  # Its own link says so.
        return record is not None and (row_of(record).awaits_agent or "timeout" in (record["last_error"] or "").lower())

    def _bmc(self) -> str:
        return f"{self._node.bmc.address} answers; the node is {bmc.power_state(self.transport, self._node)}"

    def _power(self) -> str:
        assert self._record is not None
        if row_of(self._record).awaits_agent and bmc.power_state(self.transport, self._node) != "on":
            raise DevenvError("Ironic waits for the agent, but the node is off")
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
        name = self._node.name
        if reason := stalls.stalled(self.ironic, self.assembly.platform, {name: self._record}).get(name):
            raise DevenvError(f"{reason}\n{self._console_tail()}".strip())
        if "agent_url" in known and (heartbeat := known.get("agent_last_heartbeat")):
            return f"it last called Ironic at {heartbeat}"
        since = self._record["provision_updated_at"]
        can_watch = self.assembly.platform.console_log(self._node)
        raise DevenvError(
            f"it has not called Ironic, which has waited since {since}\n{self._console_tail()}".strip(),
            hint=f"It may still be booting; watch with `devenv console {name}`." if can_watch else "",
        )

    def _ironic(self) -> str:
        if self._record is None:
            return "it answers, and does not know the node"
        state, error = self._record["provision_state"], self._record["last_error"]
        if (error or row_of(self._record).has_failed) and not ((now := self._condition) and now.is_ready):
            # Ironic only learns that the power stayed off; the emulator knows why.
            emulator = "sushy-tools" if self._node.bmc.is_redfish else f"vbmc-{self._node.index}"
            causes = self._lines(emulator, "Error (powering|changing power)")[-1:] if "power" in str(error) else []
            raise DevenvError("\n".join([f"the node is `{state}`: {error}", *causes]))
        return f"the node is `{state}`" + (f"; its last error was: {error}" if error else "")

    def _host(self) -> str:
        name = self._node.name
        if self._host_object() is None:
            hint = "Unset SKIP_APPLY_BMH, then run `devenv up`." if self._node not in self.lab.registered_nodes else ""
            raise DevenvError(f"there is no BareMetalHost {name}", hint=hint)
        if (condition := self._condition) is None:
            raise DevenvError(f"{name} is unregistered")
        if condition.is_ready:
            return f"the host is `{condition.state}`" + (f", and is {condition.claim}" if condition.claim else "")
        if condition.error:
            raise DevenvError(condition.error)
        said = [f"The operator says: {line}" for line in self._lines("bmo", f'(?i)error.*"{name}"')[-1:]]
        verdict = "\n".join([f"the host is `{condition.state}`, and so is {condition.stage.meaning}", *said])
        raise DevenvError(verdict, hint="Run `devenv up`.")

    def _lines(self, log: str, pattern: str) -> list[str]:
        text = logs.read(self.assembly, log) if log in self.assembly.provider.logs() else ""
        return [line.strip()[:500] for line in text.splitlines() if re.search(pattern, line)]

    def _console_tail(self) -> str:
        return self.assembly.platform.console_tail(self._node, 8)


def broken_links(assembly: Assembly, most: int = 3) -> Iterator[tuple[Node, Link]]:
    """The first broken link of the nodes that are not ready, the failed ones first."""
    found = Question(assembly.registrar.conditions, SECONDS_AFTER_A_FAILURE).answer_or({})
    unready = [node for node in assembly.registrar.nodes if not (node.name in found and found[node.name].is_ready)]
    for node in sorted(unready, key=lambda node: not (node.name in found and found[node.name].error))[:most]:
        links = Chain(assembly, node).follow(SECONDS_AFTER_A_FAILURE)
        yield from ((node, link) for link in links if not link.ok)
