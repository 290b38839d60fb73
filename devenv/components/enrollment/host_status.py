"""Reading a BareMetalHost."""

from devenv.backends.kube import Object, status_of

ON_THE_WAY = {"", "registering", "match profile", "inspecting", "preparing"}
HOLDS_NO_SYSTEM = {*ON_THE_WAY, "available", "ready", "unmanaged"}


def state_of(host: Object) -> str:
    return str(status_of(host).get("provisioning", {}).get("state", ""))


def shown_state(host: Object) -> str:
    status = status_of(host)
    if status.get("operationalStatus") == "error" and status.get("errorType"):
        return str(status["errorType"])
    return state_of(host) or "new"


def is_deployed(host: Object) -> bool:
    return state_of(host) not in HOLDS_NO_SYSTEM or bool(host["spec"].get("consumerRef"))


def ironic_name(namespace: str, host: str) -> str:
    """What BMO calls a host's node."""
    return f"{namespace}~{host}"
