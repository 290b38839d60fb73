"""From settings to an assembled lab."""

import importlib
from typing import cast

from devenv.backends import libvirt_bindings, machine
from devenv.config import Settings
from devenv.core import Assembly, Context, facts
from devenv.core.context import lab_id_of
from devenv.core.credentials import Credentials
from devenv.core.proxies import using_proxies
from devenv.engine import Ledger
from devenv.errors import UsageError
from devenv.labs import rootless
from devenv.model.controllers import ALL, BY_CHOICE
from devenv.model.lab import Agent, LabSpec

# Only the module that a lab needs is imported, which keeps commands quick to start.
ASSEMBLERS = {"embedded": "embedded"} | dict.fromkeys(("kind", "minikube", "tilt", "existing"), "host")


def require_known(cluster: str) -> None:
    if cluster not in ASSEMBLERS:
        raise UsageError(
            f"this devenv knows no kind of cluster named {cluster}",
            hint="Use the devenv that made the lab, or remove the lab with `devenv down`.",
        )


def assemble(
    settings: Settings,
    ledger: Ledger,
    *,
    online: bool = False,
    may_destroy: bool = False,
    keeps_code: bool = False,
    origin: facts.Origin | None = None,
    pivot: facts.Pivot | None = None,
) -> Assembly:
    """`origin` is for a lab that is about to take a snapshot's state, and `pivot` for one that is about to move."""
    require_known(settings.bootstrap_cluster)
    privileges = rootless.choose(settings, ledger)
    domain_type = settings.libvirt_domain_type or (
        "qemu" if machine.why_no_kvm(rootless=privileges.rootless) else "kvm"
    )
    libvirt_bindings.look_in(libvirt_bindings.built(settings.devenv_cache_dir).path)
    origin, lab_id = origin or ledger.get(facts.ORIGIN), lab_id_of(ledger.folder)
    pivot = ledger.get(facts.PIVOT) if pivot is None else pivot
    if pivot and BY_CHOICE[settings.devenv_controllers] != ALL:
        raise UsageError("a pivoted lab needs all its controllers", hint="Run `devenv repivot` first.")
    seed, interface = origin.get("seed", ""), pivot.get("interface", "")
    lab = LabSpec(settings, _agent(settings), domain_type, seed, bool(pivot), interface)
    module = importlib.import_module(f"devenv.labs.{ASSEMBLERS[settings.bootstrap_cluster]}.assembly")
    credentials, label = Credentials(settings, lab_id), origin.get("label", lab_id)
    context = Context(lab, ledger, lab_id, credentials, label, pivot, online, may_destroy, keeps_code, privileges)
    with using_proxies(lab):
        return cast(Assembly, module.assemble(context))


def _agent(settings: Settings) -> Agent:
    if settings.use_local_ipa:
        return "upstream"
    return settings.devenv_agent or "small"
