"""The network plugin in the node image that devenv builds. vm-setup/node/container has its program."""

from devenv.backends.boot_images.node_containers import TOOLBOX
from devenv.backends.kube import Object, account_with_role, reference
from devenv.config import Settings

NAME, NAMESPACE = "route-pods", "kube-system"


def objects(settings: Settings) -> list[Object]:
    container = {
        "name": NAME,
        "image": TOOLBOX,
        "imagePullPolicy": "Never",
        "command": [NAME],
        "env": [
            {"name": "POD_CIDR", "value": " ".join(map(str, settings.pod_cidr))},
            {"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        ],
        "securityContext": {"capabilities": {"add": ["NET_ADMIN"]}},
        "volumeMounts": [{"name": "configuration", "mountPath": "/net.d"}],
    }
    pod = {
        "hostNetwork": True,
        "serviceAccountName": NAME,
        "priorityClassName": "system-node-critical",
        "terminationGracePeriodSeconds": 0,
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [{"name": "configuration", "hostPath": {"path": "/etc/cni/net.d", "type": "DirectoryOrCreate"}}],
    }
    spec = {
        "selector": {"matchLabels": {"app": NAME}},
        "template": {"metadata": {"labels": {"app": NAME}}, "spec": pod},
    }
    daemons = reference("apps/v1", "DaemonSet", NAME, NAMESPACE) | {"spec": spec}
    return [*account_with_role(NAME, NAMESPACE, {"": ["nodes"]}), daemons]
