"""Ironic through the Ironic Standalone Operator."""

from collections.abc import Iterator
from functools import cached_property, partial

from devenv.backends.files import File, as_yaml
from devenv.backends.kube import Object, patiently, reference, status_of
from devenv.config.ironic_image import group_and_name
from devenv.core import Check, Steps
from devenv.core.credentials import ramdisk_ssh_key
from devenv.core.parts import FetchedLog
from devenv.engine import NotYetError, Record, Step, Wait, Work, planned, wait_for
from devenv.labs.host.controllers import installing
from devenv.labs.host.controllers.pod import Pod
from devenv.labs.host.controllers.rollout import Rollout
from devenv.labs.host.ironic import database
from devenv.labs.host.ironic.pod import ACCOUNT, CERTIFICATE, DATABASE_ACCOUNT, SQLITE_FILE, IronicPod
from devenv.labs.host.ironic.variables import extra_options, lasting_database
from devenv.labs.host.part import Image
from devenv.model import irso
from devenv.model.controllers import IRSO

API, KIND, NAME = "ironic.metal3.io/v1alpha1", "Ironic", "ironic"
OPERATOR = "ironic-standalone-operator-system", "ironic-standalone-operator-controller-manager"


class IrsoIronic(IronicPod):
    needs = ("irso",)

    @cached_property
    def _pod(self) -> Pod:
        return Pod(self.context, self.catalog, IRSO)

    @property
    def _operators_rollout(self) -> Rollout:
        return Rollout(self.cluster.kubernetes, *OPERATOR)

    @property
    def deployment(self) -> str:
        return f"{NAME}-service"

    def images(self) -> Iterator[Image]:
        yield from (*super().images(), self._pod.image)

    def steps(self) -> Iterator[Step]:
        yield from (*super().steps(), self._pod.fetching())
        yield Step(
            "irso", "launch", self._operator, (Steps.CLUSTER, Steps.POD_MIRROR, self._pod.step), 1800, (Steps.TARGET,)
        )

    def files(self) -> Iterator[File]:
        yield self._file_with_options("ironic.yaml", as_yaml(self._resource()))

    def validate(self) -> None:
        self._pod.source.validate()
        irso.ironic_version(self.settings)

    def warnings(self) -> Iterator[str]:
        yield from (*super().warnings(), *self._pod.source.warnings())
        for name in "ironic_reverse_proxy_setup", "restart_container_certificate_updated":
            if self.settings.ironic_tls_setup and not getattr(self.settings, name):
                yield f"{name.upper()}=false has no effect: with TLS, the operator always does that"

    def checks(self) -> Iterator[Check]:
        yield Check("the Ironic Standalone Operator runs", self._operators_rollout.is_complete)
        yield Check("the Ironic resource is Ready", self._is_reconciled)

    def logs(self) -> dict[str, FetchedLog]:
        logs = super().logs()
        return logs | {"irso": self._operators_rollout.log} if logs else {}

    def variables(self) -> dict[str, str]:
        return {"IRSO_IRONIC_VERSION": irso.ironic_version(self.settings)}

    def ensure_applied(self) -> Work:
        for change in self.cluster.kubernetes.ensure_applied([self._resource()]):
            yield patiently(change, installing.WEBHOOK_STARTS, 120)
        fact, wait = "the Ironic resource to be Ready", partial(wait_for, timeout=self.timeout, interval=1)
        yield Wait(wait, fact, self._is_reconciled, evidence=self._evidence)

    def _top_object(self) -> Object:
        return reference(API, KIND, NAME, self.settings.ironic_namespace)

    def _operator(self) -> Work:
        pod = self._pod
        if not pod.parsed.is_fetched:
            yield planned("the Ironic Standalone Operator")
            return
        yield Record(pod.source.record)
        yield from installing.ensure_installed(self.cluster.kubernetes, pod.manifest, [], pod.deployed)
        yield Wait(lambda: Rollout.of(self.cluster.kubernetes, pod.manifest).wait(pod.reference, timeout=600))

    def _resource(self) -> Object:
        settings, for_pods = self.settings, self.catalog.for_pods
        spec: Object = {
            "version": irso.ironic_version(settings),
            "apiCredentialsName": ACCOUNT,
            "images": {"ironic": for_pods(self.catalog.ironic), "keepalived": for_pods(self.keepalived_image)},
            "networking": self._networking(),
            "deployRamdisk": {
                "disableDownloader": True,
                "extraKernelParams": settings.ironic_kernel_params,
                "sshKey": ramdisk_ssh_key(settings),
            },
            "inspection": {"vlanInterfaces": settings.ironic_inspector_vlan_interfaces.split(",")},
            "extraConfig": [{"group": group, "name": name, "value": v} for (group, name), v in self._options().items()],
            "overrides": {"annotations": self.revision(), "initContainers": [self.downloader()]},
        }
        if settings.ironic_ipa_collectors:
            spec["inspection"]["collectors"] = settings.ironic_ipa_collectors.split(",")
        if settings.ironic_tls_setup:
            spec["tls"] = {"certificateName": CERTIFICATE, "disableVirtualMediaTLS": True}
        if settings.ironic_use_mariadb:
            host = self.database.host
            spec["database"] = {"host": host, "name": database.NAME, "credentialsName": DATABASE_ACCOUNT}
        if settings.build_ipxe:  # The operator's own dnsmasq sees neither the firmware nor its certificate.
            spec["overrides"]["containers"] = [*map(self.service, ("ironic", "httpd", "dnsmasq"))]
        return self._top_object() | {"spec": spec}

    def _networking(self) -> Object:
        settings, lab = self.settings, self.lab
        has_section = (irso.series(settings) or max(irso.ACCEPTED)) >= irso.FIRST_WITH_KEEPALIVED_SECTION
        return {
            "interface": lab.ironic_interface,
            "ipAddress": str(lab.ironic_address),
            **({"keepalived": {"enabled": True}} if has_section else {"ipAddressManager": "keepalived"}),
            "apiPort": settings.ironic_api_port,
            "imageServerPort": settings.http_port,
            "dhcp": {
                "networkCIDR": str(settings.bare_metal_provisioner_network),
                "rangeBegin": str(settings.cluster_dhcp_range[0]),
                "rangeEnd": str(settings.cluster_dhcp_range[1]),
                "hosts": lab.dhcp_hosts,
                "ignore": [lab.dhcp_ignore] if lab.dhcp_ignore else [],
            },
        }

    def _options(self) -> dict[tuple[str, str], str]:
        settings = self.settings
        return {
            **extra_options(self.lab),
            **lasting_database(self.lab, SQLITE_FILE),
            ("conductor", "deploy_kernel"): settings.deploy_kernel_url,
            ("conductor", "deploy_ramdisk"): settings.deploy_ramdisk_url,
            ("deploy", "fast_track"): str(settings.ironic_fast_track).lower(),
            ("deploy", "ramdisk_image_download_source"): settings.ironic_boot_iso_source,
            ("inspector", "power_off"): str(not settings.ironic_fast_track).lower(),
            **{group_and_name(variable): value for variable, value in settings.ironic_options.items()},
        }

    def _is_reconciled(self) -> bool:
        if (found := self.cluster.kubernetes.get(API, KIND, NAME, self.settings.ironic_namespace)) is None:
            raise NotYetError("there is no Ironic resource")
        generation, conditions = found["metadata"]["generation"], status_of(found).get("conditions", [])
        for entry in conditions:
            if (entry["type"], entry["status"], entry.get("observedGeneration")) == ("Ready", "True", generation):
                return self.rollout.is_complete()
        described = (f"{entry['type']}={entry['status']} ({entry.get('message', '')})" for entry in conditions)
        raise NotYetError(f"its conditions are {', '.join(described) or 'not set yet'}")

    def _evidence(self) -> str:
        return f"{self.rollout.log(15)}\nThe operator:\n{self._operators_rollout.log(5)}".strip()
