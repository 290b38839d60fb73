"""`status`: what a lab is doing now."""

from devenv.core import Assembly, facts
from devenv.documents import SCHEMA, SETTLED, Status
from devenv.errors import DevenvError
from devenv.workflows import load
from devenv.workflows.target import Target


def status(target: Target) -> Status:
    return document(load.existing(target))


def document(assembly: Assembly) -> Status:
    lab, registrar = assembly.lab, assembly.registrar
    result = Status(
        schema=SCHEMA,
        lab=lab.name,
        cluster=lab.settings.bootstrap_cluster,
        ready=False,
        warnings=[],
        endpoints={},
        services=[],
        controllers=[],
        nodes=[],
    )
    if not facts.is_up(assembly.ledger):
        return result
    result["warnings"] = [warning for part in assembly.parts for warning in part.warnings()]
    try:
        states, unlisted = registrar.states(), "unregistered"
    except DevenvError as error:
        states, unlisted = {}, "unknown"
        result["warnings"].append(f"the nodes' states are unknown: {error.message}")
    power, services = assembly.platform.power(), assembly.provider.service_statuses()
    result["endpoints"], result["controllers"] = assembly.provider.endpoints(), registrar.controllers()
    result["services"] = [{"name": one.name, "running": one.running, "pid": one.pid} for one in services]
    for node in lab.nodes:
        now, state = power.get(node.name, "unknown"), states.get(node.name, unlisted)
        result["nodes"].append(
            {"name": node.name, "bmc": node.bmc.address, "mac": node.mac, "power": now, "state": state}
        )
    result["ready"] = (
        unlisted != "unknown"
        and all(service.running for service in services)
        and all(controller["running"] for controller in result["controllers"])
        and all(states.get(node.name) in SETTLED for node in lab.registered_nodes)
    )
    return result
