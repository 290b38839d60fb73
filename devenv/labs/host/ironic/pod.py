"""Ironic as a pod on the cluster's node. Its Secrets and volumes have the names that the operator gives them."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial

from devenv.backends.cache import fingerprint
from devenv.backends.files import ensure_written
from devenv.backends.kube import Object, by_name, namespace, secret
from devenv.backends.services import ServiceStatus
from devenv.components.enrollment import manifests
from devenv.components.images import boot_files
from devenv.components.images.ipxe import FIRMWARE
from devenv.core import Probe, Restart, Steps, facts, kinds
from devenv.core.parts import FetchedLog
from devenv.core.proxies import proxies
from devenv.engine import Record, Step, Wait, Work, only, wait_for
from devenv.errors import DevenvError
from devenv.labs.host.controllers.rollout import Rollout
from devenv.labs.host.ironic import database
from devenv.labs.host.ironic.base import HostIronic
from devenv.labs.host.ironic.variables import image_variables, lasting_database, option_variables

ACCOUNT, CERTIFICATE, DATABASE_ACCOUNT = "ironic-auth", "ironic-cert", "ironic-database"
SHARED = {"name": "ironic-shared", "mountPath": "/shared"}
# That volume lasts as long as the pod, and so through restarts of its containers and its node.
SQLITE_FILE = "/shared/ironic.sqlite"
OPERATORS_LABEL = {"environment.metal3.io/ironic-standalone-operator": "true"}
SERVED_FIRMWARE = "devenv-ipxe"
# Its arguments are pairs of a URL and a path. The folder is the pod's `Layout.virtual_media`.
DOWNLOAD = """
while [ $# -gt 0 ]; do curl -gfsS --noproxy "*" --create-dirs -o "$2" "$1" || exit; shift 2; done
mkdir -p /shared/html/redfish
"""
NETWORKING = {"capabilities": {"add": ["NET_ADMIN", "NET_BIND_SERVICE", "NET_BROADCAST", "NET_RAW"]}}
IRONIC_USER = {"runAsUser": 997, "runAsGroup": 994}


def as_env(variables: dict[str, str]) -> list[Object]:
    """Kubernetes would expand a $(NAME) in a value."""
    return [{"name": name, "value": value.replace("$", "$$")} for name, value in variables.items()]


class IronicPod(HostIronic):
    needs: tuple[str, ...] = ()

    @property
    @abstractmethod
    def deployment(self) -> str: ...

    @abstractmethod
    def ensure_applied(self) -> Work:
        """Ends when the pod that the settings describe is ready."""

    @abstractmethod
    def _top_object(self) -> Object:
        """The object whose deletion takes the pod with it."""

    def ensure_removed(self) -> Work:
        kubernetes, top = self.cluster.kubernetes, self._top_object()
        if top["metadata"]["name"] in by_name(
            kubernetes.present(top["apiVersion"], top["kind"], self.rollout.namespace)
        ):
            yield kubernetes.deletion(top)
        yield Wait(wait_for, "Ironic's pod to end", self.rollout.has_no_pods, timeout=300, interval=0.5)

    @property
    def was_started(self) -> bool:
        return self.ledger.get(facts.IRONIC_POD_STARTED)

    @property
    def rollout(self) -> Rollout:
        return Rollout(self.cluster.kubernetes, self.settings.ironic_namespace, self.deployment)

    @property
    def timeout(self) -> float:
        return 60 * self.settings.ironic_rollout_wait

    def steps(self) -> Iterator[Step]:
        yield from super().steps()
        yield Step("firmware", "launch", self._firmware, (Steps.FOLDER,), after=(Steps.IPXE,))
        served = Steps.IMAGES, Steps.IMAGE_SERVER, "firmware", Steps.FIREWALL  # The pod downloads from the host.
        needs = Steps.CLUSTER, Steps.POD_MIRROR, Steps.CREDENTIALS, Steps.DATABASE, *served, *self.needs
        yield Step(Steps.IRONIC, "launch", self._ironic, needs, 2 * self.timeout + 600, (Steps.TARGET,))
        yield Step(Steps.DHCP, "launch", only(), (Steps.IRONIC, Steps.VLANS))

    def statuses(self) -> Iterator[ServiceStatus]:
        if self.was_started:
            try:
                yield ServiceStatus(self.deployment, self.rollout.is_complete())
            except DevenvError:
                yield ServiceStatus(self.deployment, False)

    source_of_statuses = "Kubernetes"

    def probes(self) -> Iterator[Probe]:
        yield Probe(self.deployment, self.transport.answers(f"{self.lab.ironic_origin}/"))

    def restarts(self) -> dict[str, Restart]:
        return {self.deployment: Restart(self.rollout.restart)} if self.was_started else {}

    def logs(self) -> dict[str, FetchedLog]:
        names = ("ironic", "httpd", "dnsmasq", "keepalived") if self.was_started else ()
        return {name: partial(self.rollout.log, container=name) for name in names}

    def secrets(self) -> Iterator[Object]:
        settings, credentials, texts = self.settings, self.credentials, self.certificates()
        named = partial(secret, namespace=settings.ironic_namespace, labels=OPERATORS_LABEL)
        account = {"username": credentials.username, "password": credentials.password}
        account["htpasswd"] = credentials.htpasswd.text.strip()
        # The operator has no volume for iPXE's certificate, but always has one for this Secret.
        ipxe = {f"ipxe.{part}": texts[f"ipxe/tls.{part}"] for part in ("crt", "key") if settings.ipxe_enable_tls}
        yield named(ACCOUNT, (account if settings.ironic_basic_auth else {}) | ipxe)
        if settings.ironic_tls_setup:
            places = {"tls.crt": "ironic/tls.crt", "tls.key": "ironic/tls.key", "ca.crt": "ca/ironic/tls.crt"}
            content = {key: texts[place] for key, place in places.items()}
            yield named(CERTIFICATE, content) | {"type": "kubernetes.io/tls"}
        if settings.ironic_use_mariadb:
            yield named(DATABASE_ACCOUNT, {"username": database.USER, "password": self.database.password})

    def revision(self) -> dict[str, str]:
        """An annotation that changes with what the pod reads only as it starts."""
        agent = boot_files.agent(self.lab) if self.lab.boots_agents else None
        inputs = [self.credentials.htpasswd.text if self.settings.ironic_basic_auth else ""]
        inputs.append(agent.path.name if agent else "")
        inputs += [self.ipxe.artifact.path.name] if self.settings.build_ipxe else []
        inputs += self.certificates().values() if self.settings.restart_container_certificate_updated else []
        return {manifests.REVISION: fingerprint(*inputs)}

    def downloader(self) -> Object:
        """Takes the agent and the firmware from the host, where they were fetched or built once."""
        places = {name: f"html/images/{name}" for name in boot_files.AGENT_FILES}
        if self.settings.build_ipxe:
            places |= {f"{SERVED_FIRMWARE}/{name}": f"custom_ipxe_firmware/{name}" for name in FIRMWARE}
        source = f"{self.lab.image_server}/images"
        pairs = [part for name, place in places.items() for part in (f"{source}/{name}", f"/shared/{place}")]
        return self._container("download", "/bin/sh", "-c", DOWNLOAD, "download", *pairs)

    def log_watch(self) -> Object:
        return self._container("ramdisk-logs", "/bin/runlogwatch.sh")

    def service(self, name: str) -> Object:
        """`ironic`, `httpd` or `dnsmasq`."""
        settings, mounts = self.settings, [SHARED]
        # The operator's probes ask on the loopback address.
        variables = image_variables(self.lab) | proxies(self.lab) | {"LISTEN_ALL_INTERFACES": "true"}
        if settings.ironic_basic_auth:
            mounts.append({"name": ACCOUNT, "mountPath": "/auth/ironic/htpasswd", "subPath": "htpasswd"})
        if settings.ironic_tls_setup:
            mounts.append({"name": "cert-ironic", "mountPath": "/certs/ironic"})
            mounts.append({"name": "cert-ironic", "mountPath": "/certs/ca/ironic/tls.crt", "subPath": "ca.crt"})
        for part in ("crt", "key") if settings.ipxe_enable_tls else ():
            mounts.append({"name": ACCOUNT, "mountPath": f"/certs/ipxe/tls.{part}", "subPath": f"ipxe.{part}"})
        if name == "ironic":
            variables |= option_variables(lasting_database(self.lab, SQLITE_FILE))
        if name == "ironic" and settings.ironic_use_mariadb:
            mounts.append({"name": DATABASE_ACCOUNT, "mountPath": "/auth/mariadb"})
            variables |= {"MARIADB_HOST": self.database.host, "MARIADB_DATABASE": database.NAME}
        container = self._container(name, f"/bin/run{name}") | {"env": as_env(variables), "volumeMounts": mounts}
        if name == "dnsmasq":
            container["securityContext"] = IRONIC_USER | NETWORKING
        if name == "httpd":
            listens = {"host": str(self.lab.ironic_address), "port": settings.ironic_api_port}
            container["readinessProbe"] = {"tcpSocket": listens, "periodSeconds": 2}
        return container

    def _container(self, name: str, *command: str) -> Object:
        return {
            "name": name,
            "image": self.catalog.for_pods(self.catalog.ironic),
            "command": [part.replace("$", "$$") for part in command],
            "volumeMounts": [SHARED],
            "securityContext": IRONIC_USER,
        }

    def _firmware(self) -> Work:
        if self.settings.build_ipxe:
            path = self.layout.images / SERVED_FIRMWARE
            yield Record(self.ledger.claim, kinds.PATH, path)
            yield from self.ipxe.ensure_installed(path)

    def _ironic(self) -> Work:
        for file in self.files():
            yield Record(self.ledger.claim, kinds.PATH, file.path)
        yield from ensure_written(self.files())
        yield from self.cluster.kubernetes.ensure_applied([namespace(self.settings.ironic_namespace)])
        yield from self.cluster.kubernetes.ensure_applied(self.secrets())
        yield Record(self.ledger.set, facts.IRONIC_POD_STARTED, True)
        yield from self.ensure_applied()
        evidence = partial(self.rollout.log, 15)
        yield Wait(wait_for, "Ironic's conductor", self.is_ready, timeout=self.timeout, evidence=evidence)
