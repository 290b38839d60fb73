"""The addresses of a controller's metrics and profiles, and the account whose tokens open them."""

from devenv.backends.kube import Object, reference
from devenv.model.controllers import BMO, Controller

STEP = "diagnostics"
ACCOUNT, NAMESPACE = "devenv-diagnostics", "kube-system"


def addresses(controller: Controller, port: int, arguments: list[str]) -> tuple[str, str | None]:
    """Of the metrics and of pprof. BMO has no profiler, and the others drop theirs when they serve without TLS."""
    said = [one.partition("=")[2].lower() for one in arguments if one.startswith("--insecure-diagnostics")]
    is_plain = bool(said) and said[-1] not in ("false", "f", "0")
    origin = f"{'http' if is_plain else 'https'}://127.0.0.1:{port}"
    has_profiler = controller is not BMO and not is_plain
    return f"{origin}/metrics", f"{origin}/debug/pprof" if has_profiler else None


def account() -> list[Object]:
    """The controllers take only a bearer token, and the lab's kubeconfig has a certificate."""
    rbac = "rbac.authorization.k8s.io"
    rules = [
        {"nonResourceURLs": ["/metrics", "/debug/pprof", "/debug/pprof/*"], "verbs": ["get", "post"]},
        {"nonResourceURLs": ["/debug/flags/v"], "verbs": ["put"]},
    ]
    binding = {
        "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": NAMESPACE}],
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": ACCOUNT},
    }
    return [
        reference("v1", "ServiceAccount", ACCOUNT, NAMESPACE),
        reference(f"{rbac}/v1", "ClusterRole", ACCOUNT) | {"rules": rules},
        reference(f"{rbac}/v1", "ClusterRoleBinding", ACCOUNT) | binding,
    ]
