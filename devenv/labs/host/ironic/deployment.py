"""Ironic as a Deployment of our own, under upstream's name."""

from devenv.backends.kube import Object, by_name, reference
from devenv.engine import Wait, Work
from devenv.labs.host.ironic.pod import ACCOUNT, CERTIFICATE, DATABASE_ACCOUNT, NETWORKING, SHARED, IronicPod, as_env


class IronicDeployment(IronicPod):
    @property
    def deployment(self) -> str:
        return f"{self.settings.nameprefix}-ironic"

    def ensure_applied(self) -> Work:
        yield from self.cluster.kubernetes.ensure_applied([self._manifest()])
        yield Wait(self.rollout.wait, "", timeout=self.timeout)

    def _top_object(self) -> Object:
        return reference("apps/v1", "Deployment", self.deployment, self.settings.ironic_namespace)

    def _manifest(self) -> Object:
        labels = {"name": self.deployment}
        pod = {
            "hostNetwork": True,
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 3,
            "initContainers": [self.downloader()],
            "containers": [*map(self.service, ("ironic", "httpd", "dnsmasq")), self.log_watch(), self._keepalived()],
            "volumes": self._volumes(),
        }
        return self._top_object() | {
            "spec": {
                "replicas": 1,
                "strategy": {"type": "Recreate"},  # Two pods would want the same ports of the node.
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels, "annotations": self.revision()}, "spec": pod},
            },
        }

    def _keepalived(self) -> Object:
        image = self.catalog.for_pods(self.keepalived_image)
        env = as_env(self.keepalived_variables)
        return {"name": "keepalived", "image": image, "env": env, "securityContext": NETWORKING}

    def _volumes(self) -> list[Object]:
        present = by_name(self.secrets())
        secrets = {ACCOUNT: ACCOUNT, "cert-ironic": CERTIFICATE, DATABASE_ACCOUNT: DATABASE_ACCOUNT}
        volumes = [{"name": name, "secret": {"secretName": one}} for name, one in secrets.items() if one in present]
        return [{"name": SHARED["name"], "emptyDir": {}}, *volumes]
