"""VMs in an embedded lab: on its own libvirt daemon, with BMCs and DHCP as processes."""

import os
import pwd
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from devenv.backends import boot_images, hypervisor
from devenv.backends.commands import Argv, find_program
from devenv.backends.files import File, ensure_copied, ensure_folder
from devenv.backends.services import Service, Services
from devenv.backends.templates import render
from devenv.components.images.ipxe import IpxeBuild
from devenv.components.network import links
from devenv.components.nodes import bmc
from devenv.components.nodes.firmware import Firmware
from devenv.components.nodes.libvirt_objects import LibvirtObjects
from devenv.components.nodes.vms import Vms
from devenv.core import Check, Probe, Steps
from devenv.engine import Change, Step, Wait, Work
from devenv.labs.embedded import ironic, libvirtd
from devenv.labs.embedded.ironic import EmbeddedIronic
from devenv.labs.embedded.namespaces import UPLINK_RESOLVER
from devenv.model.lab import IPXE_TLS_PORT
from devenv.model.nodes import Node
from devenv.resources import TEMPLATES

# Advertised on an IPv4 provisioning network; see templates/dnsmasq.conf.
ADVERTISED_PREFIX = "fd6d:6574:616c:3::"


@dataclass
class EmbeddedVms(Vms):
    services: Services
    ironic: EmbeddedIronic  # Its environment has the BMC emulators.
    ipxe: IpxeBuild

    @property
    def uri(self) -> str:
        return libvirtd.uri(self.services.sandbox)

    @cached_property
    def objects(self) -> LibvirtObjects:
        def console_log(node: Node) -> Path:
            """Outside the user's home, because libvirt hands the file to root."""
            return self.services.sandbox.places.state / f"{node.name}.console"

        return LibvirtObjects(
            self.lab, self.lab_id, console_log, libvirtd.FIRMWARE, private=True, resolver=UPLINK_RESOLVER
        )

    def steps(self) -> Iterator[Step]:
        yield from super().steps()
        daemon = partial(libvirtd.ensure_running, self.context, self.services)
        yield Step(Steps.LIBVIRT, "configure", daemon, (Steps.NAMESPACES,))
        yield Step(Steps.LINKS, "configure", self._links, (Steps.NAMESPACES,))
        yield Step(Steps.VLANS, "configure", self._vlans, (Steps.NETWORKS,))
        yield Step(Steps.BMCS, "configure", self._bmcs, (Steps.IRONIC_ENVIRONMENT, Steps.NETWORKS, Steps.VMS))
        yield Step(Steps.DHCP, "launch", self._dhcp, (Steps.LINKS, Steps.DISK_IMAGES), after=(Steps.IPXE,))

    def files(self) -> Iterator[File]:
        yield from super().files()
        yield self._dnsmasq_config()
        yield from (bmc.vbmc_config(self.lab, node, self.uri) for node in bmc.ipmi_nodes(self.lab))
        yield from self._sushy_files()

    def checks(self) -> Iterator[Check]:
        yield from super().checks()
        yield from self.liveness_checks()
        yield bmc.check(self.transport, self.lab.nodes)

    def probes(self) -> Iterator[Probe]:
        transport, lab = self.transport, self.lab
        yield Probe("libvirtd", partial(hypervisor.answers, self.uri))
        behind = *transport.through, "libvirtd"
        for node in bmc.ipmi_nodes(lab):
            yield Probe(f"vbmc-{node.index}", partial(bmc.pings, transport, node), behind, bmc.ALL_ANSWER)
        for node in bmc.redfish_nodes(lab)[:1]:
            yield Probe("sushy-tools", partial(bmc.pings, transport, node), behind, bmc.ALL_ANSWER)
        if self.settings.ipxe_enable_tls:
            yield Probe("tls-boot-server", transport.answers(lab.tls_boot_server), transport.through)

    def liveness_checks(self) -> Iterator[Check]:
        yield Check("the provisioning bridge is up", partial(self.services.sandbox.require_links, self._wanted_links()))

    def inner_variables(self) -> dict[str, str]:
        return {"LIBVIRT_DEFAULT_URI": self.uri}

    def ensure_vms(self) -> Work:
        # Made here, or only root could read them.
        for log in map(self.console_log, self.lab.nodes):
            if not log.exists():
                yield Change("create", str(log), File(log, "").write)
        folder = libvirtd.outside(self.services.sandbox, "/var/lib/libvirt") / libvirtd.FIRMWARE.folder.name
        yield from Firmware(folder).ensure_installed(self.settings.devenv_cache_dir)
        with hypervisor.connected(self.uri) as libvirt:
            yield from self.objects.pool_changes(libvirt, libvirtd.MEDIA_POOL, libvirtd.MEDIA_FOLDER)
        yield from super().ensure_vms()

    def _wanted_links(self) -> links.Links:
        addresses = links.service_addresses(self.lab)
        if self.lab.ironic_address.version == 4:
            addresses.append(f"{ADVERTISED_PREFIX}1/64")
        return links.provisioning_links(self.lab, addresses) | links.vlan_links(self.lab)

    def _links(self) -> Work:
        yield from self.services.sandbox.links(self._wanted_links())

    def _vlans(self) -> Work:
        if self.settings.external_vlan_id:
            yield from self._links()  # Once more, now that the external bridge is there to join.
        yield from links.switches(self.lab, self.services)

    def _ensure_awake(self) -> Work:
        """A `snapshot save` that was killed may have left VMs hibernating."""
        with hypervisor.connected(self.uri) as libvirt:
            for name, domain in libvirt.domains().items():
                if domain.hibernates:
                    yield Change("update", f"domain {name}, to run on", partial(libvirt.start, domain))

    def _sushy_files(self) -> list[File]:
        return bmc.sushy_files(
            self.context, self.uri, bmc.sushy_folder(self.lab), libvirtd.MEDIA_POOL, libvirtd.FIRMWARE
        )

    def _bmcs(self) -> Work:
        lab, services = self.lab, self.services
        python = self.ironic.environment.path / "bin/python"
        yield from self._ensure_awake()
        emulators = {}
        for node in bmc.ipmi_nodes(lab):
            config = bmc.vbmc_config(lab, node, self.uri)
            argv: Argv = [python, "-I", TEMPLATES / "vbmc_launcher.py", config.path]
            emulators[node.name] = Service(f"vbmc-{node.index}", argv, {"HOME": config.path.parent}, [config])
        if bmc.redfish_nodes(lab):
            folder = bmc.sushy_folder(lab)
            yield from bmc.ensure_redfish_certificate(lab)
            yield from ensure_folder(folder / "tmp")
            argv = [python, "-I", "-m", "sushy_tools.emulator.main", "--config", folder / "conf.py"]
            sushy = Service("sushy-tools", argv, {"HOME": folder, "TMPDIR": folder / "tmp"}, self._sushy_files())
            emulators |= {node.name: sushy for node in bmc.redfish_nodes(lab)}

        wanted = {service.name: service for service in emulators.values()}
        for name in services.names():
            if name.startswith(("vbmc-", "sushy-tools")) and name not in wanted:
                yield from services.ensure_removed(name)
        yield from bmc.ensure_no_surplus_configs(lab)
        for service in wanted.values():
            yield from services.ensure_running(service)
        yield bmc.all_answer(self.transport, lab.nodes, services.wait, lambda node: emulators[node.name].name)

    def _dnsmasq_config(self) -> File:
        text = render(
            "dnsmasq.conf",
            lab=self.lab,
            user=pwd.getpwuid(os.getuid()).pw_name,
            leases=self.services.sandbox.places.state / "dnsmasq.leases",
            tftp_root=ironic.tftp_root(self.lab),
            advertised_prefix=ADVERTISED_PREFIX,
        )
        return File(self.layout.services / "dnsmasq.conf", text)

    def _dhcp(self) -> Work:
        tftp_root = ironic.tftp_root(self.lab)
        if self.settings.build_ipxe:
            yield from self.ipxe.ensure_installed(tftp_root)
        else:
            loaders = boot_images.boot_loaders(self.settings.devenv_cache_dir).path
            for name in "snponly.efi", "undionly.kpxe":
                yield from ensure_copied(loaders / name, tftp_root / name)
        yield from self._tls_boot_server()
        config, services = self._dnsmasq_config(), self.services
        # openSUSE's AppArmor profile for the system's dnsmasq goes by its path, and admits none of the lab's files.
        program = self.layout.services / "bin/dnsmasq"
        yield from ensure_copied(Path(find_program("dnsmasq") or "dnsmasq"), program, mode=0o755)
        # In root's group, dnsmasq would open its log to that group.
        argv: Argv = [
            *("setpriv", "--regid=65534", "--clear-groups"),
            *(program, "--keep-in-foreground", f"--conf-file={config.path}"),
        ]
        yield from services.ensure_running(Service("dnsmasq", argv, files=[config], as_root=True))
        yield Wait(services.wait, "dnsmasq", "the DHCP server", partial(self.transport.listens, "udp", links.TFTP_PORT))

    def _tls_boot_server(self) -> Work:
        lab, services, name = self.lab, self.services, "tls-boot-server"
        if not lab.settings.ipxe_enable_tls:
            yield from services.ensure_removed(name)
            return
        pair, origin = self.ipxe.certificate, lab.tls_boot_server
        place: Argv = [lab.layout.html, str(lab.ironic_address), str(IPXE_TLS_PORT)]
        argv: Argv = [sys.executable, "-I", TEMPLATES / "tls_server.py", *place, pair.certificate, pair.key]
        yield from services.ensure_running(Service(name, argv, inputs=[pair.pem]))
        yield Wait(services.wait, name, origin, partial(ironic.serves, self.transport, origin))
