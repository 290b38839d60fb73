"""What a lab is doing now: the `status` document, and the lab's variables."""

import os
from dataclasses import asdict
from typing import Any

from devenv import config
from devenv.config import places
from devenv.engine.ledger import Ledger
from devenv.errors import DevenvError
from devenv.phases import sites
from devenv.phases.site import Site
from devenv.phases.target import Target

SCHEMA = 1
SETTLED = {"available", "active", "provisioned", "externally provisioned"}


def document(site: Site) -> dict[str, Any]:
    if not sites.is_up(site.ledger):
        return _heading(site) | {"warnings": [], "endpoints": {}, "services": [], "controllers": [], "nodes": []}
    warnings = [warning for part in site.parts for warning in part.warnings()]
    try:
        states, unlisted = site.management.states(), "unregistered"
    except DevenvError as error:
        states, unlisted = {}, "unknown"
        warnings.append(f"the nodes' states are unknown: {error.message}")
    power, services, controllers = site.platform.power(), site.service_statuses(), site.management.controllers()
    nodes = [
        {
            "name": node.name,
            "bmc": node.bmc.address,
            "mac": node.mac,
            "power": power.get(node.name, "unknown"),
            "state": states.get(node.name, unlisted),
        }
        for node in site.lab.nodes
    ]
    ready = (
        unlisted != "unknown"
        and all(service.running for service in services)
        and all(controller["running"] for controller in controllers)
        and (site.settings.skip_apply_bmh or all(node["state"] in SETTLED for node in nodes))
    )
    return _heading(site) | {
        "ready": ready,
        "warnings": warnings,
        "endpoints": site.endpoints(),
        "services": [asdict(service) for service in services],
        "controllers": controllers,
        "nodes": nodes,
    }


def _heading(site: Site) -> dict[str, Any]:
    return {"schema": SCHEMA, "lab": site.lab.name, "cluster": site.settings.bootstrap_cluster, "ready": False}


def all_labs() -> list[dict[str, Any]]:
    """A line for each of the user's labs, without asking its APIs."""
    return [_summary(path.parent.name) for path in sorted(places.state_root(os.environ).glob("*/ledger.json"))]


def _summary(name: str) -> dict[str, Any]:
    summary = {"lab": name, "cluster": "", "nodes": 0, "state": "unreadable", "working_dir": ""}
    try:
        site = sites.stored_site(Ledger.read(Target(name).state_folder))
    except DevenvError:
        site = None
    if site is None:
        return summary
    running = sites.is_up(site.ledger) and any(service.running for service in site.service_statuses())
    return summary | {
        "cluster": site.settings.bootstrap_cluster,
        "nodes": len(site.lab.nodes),
        "state": "running" if running else "stopped" if sites.is_up(site.ledger) else "down",
        "working_dir": str(site.layout.root),
    }


def variables(site: Site) -> dict[str, str]:
    more = {"KUBECONFIG": str(site.kubeconfig), "OS_CLIENT_CONFIG_FILE": str(site.layout.clouds)}
    if site.credentials.are_saved:
        more |= {"IRONIC_USERNAME": site.credentials.username, "IRONIC_PASSWORD": site.credentials.password}
    for part in site.parts:
        more |= part.variables()
    return config.exports(site.settings, more)
