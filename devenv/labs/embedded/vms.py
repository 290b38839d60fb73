"""VMs in an embedded lab: on its own libvirt daemon, with BMCs and DHCP as processes."""

import os
import pwd
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from devenv.backends import hypervisor
from devenv.backends.commands import Argv
from devenv.backends.files import File, absent, copied, present
from devenv.backends.packages import expected_host_file
from devenv.backends.services import Service
from devenv.backends.templates import render
from devenv.engine.steps import Change, Confirm, Step, Work
from devenv.model.lab import IPXE_TLS_PORT
from devenv.model.nodes import Node
from devenv.phases import bmc, dhcp, links
from devenv.phases.embedded import ironic, libvirtd
from devenv.phases.embedded.namespaces import UPLINK_RESOLVER
from devenv.phases.embedded.site import EmbeddedSite
from devenv.phases.libvirt_objects import LibvirtObjects
from devenv.phases.site import Check
from devenv.phases.vms import Vms
from devenv.resources import TEMPLATES

# Advertised on an IPv4 provisioning network; see templates/dnsmasq.conf.
ADVERTISED_PREFIX = "fd6d:6574:616c:3::"


class EmbeddedVms(Vms):
    site: EmbeddedSite

    def __init__(self, site: EmbeddedSite) -> None:
        def console_log(node: Node) -> Path:
            """Outside the user's home, because libvirt hands the file to root."""
            return site.sandbox.places.state / f"{node.name}.console"

        objects = LibvirtObjects(site.lab, site.label, console_log, private=True, resolver=UPLINK_RESOLVER)
        super().__init__(site, libvirtd.uri(site), objects)

    def steps(self) -> Iterator[Step]:
        yield from super().steps()
        yield Step("libvirt", "configure", partial(libvirtd.work, self.site), ("namespaces",))
        yield Step("links", "configure", self._links, ("namespaces",))
        yield Step("vlans", "configure", self._vlans, ("networks",))
        yield Step("bmcs", "configure", self._bmcs, ("ironic-environment", "networks", "vms"))
        yield Step("dhcp", "launch", self._dhcp, ("links", "ipxe"))

    def files(self) -> Iterator[File]:
        yield from super().files()
        yield self._dnsmasq_config()
        yield from (bmc.vbmc_config(self.lab, node, self.uri) for node in bmc.ipmi_nodes(self.lab))
        yield from self._sushy_files()

    def checks(self) -> Iterator[Check]:
        yield from super().checks()
        yield from self.vital_signs()
        yield bmc.check(self.site, self.lab.nodes)

    def vital_signs(self) -> Iterator[Check]:
        yield Check("the provisioning bridge is up", partial(self.site.sandbox.require_links, self._wanted_links()))

    def inner_variables(self) -> dict[str, str]:
        return {"LIBVIRT_DEFAULT_URI": self.uri}

    def machines(self) -> Work:
        # Made here, or only root could read them.
        for log in map(self.console_log, self.lab.nodes):
            if not log.exists():
                yield Change("create", str(log), File(log, "").write)
        with hypervisor.connected(self.uri) as libvirt:
            yield from self.objects.pool_changes(libvirt, libvirtd.MEDIA_POOL, libvirtd.MEDIA_FOLDER)
        yield from super().machines()

    def _wanted_links(self) -> links.Links:
        addresses = links.service_addresses(self.lab)
        if self.lab.ironic_address.version == 4:
            addresses.append(f"{ADVERTISED_PREFIX}1/64")
        return links.provisioning_links(self.lab, addresses) | links.vlan_links(self.lab)

    def _links(self) -> Work:
        yield from self.site.sandbox.links(self._wanted_links())

    def _vlans(self) -> Work:
        if self.lab.settings.external_vlan_id:
            yield from self._links()  # Once more, now that the external bridge is there to join.
        yield from links.switches(self.lab, self.site.services)

    def _sushy_files(self) -> list[File]:
        return bmc.sushy_files(self.site, self.uri, bmc.sushy_folder(self.lab), libvirtd.MEDIA_POOL)

    def _bmcs(self) -> Work:
        lab, services = self.lab, self.site.services
        python = self.site.environment.path / "bin/python"
        emulators = {}
        for node in bmc.ipmi_nodes(lab):
            config = bmc.vbmc_config(lab, node, self.uri)
            argv: Argv = [python, "-I", TEMPLATES / "vbmc_launcher.py", config.path]
            emulators[node.name] = Service(f"vbmc-{node.index}", argv, {"HOME": config.path.parent}, [config])
        if bmc.redfish_nodes(lab):
            folder = bmc.sushy_folder(lab)
            yield from bmc.redfish_certificate(lab)
            yield from present(folder / "tmp")
            argv = [python, "-I", "-m", "sushy_tools.emulator.main", "--config", folder / "conf.py"]
            sushy = Service("sushy-tools", argv, {"HOME": folder, "TMPDIR": folder / "tmp"}, self._sushy_files())
            emulators |= {node.name: sushy for node in bmc.redfish_nodes(lab)}

        wanted = {service.name: service for service in emulators.values()}
        for name in services.names():
            if name.startswith(("vbmc-", "sushy-tools")) and name not in wanted:
                yield from services.removed(name)
        domains = {node.domain for node in bmc.ipmi_nodes(lab)}
        yield from absent(path for path in bmc.vbmc_folder(lab).glob("node_*") if path.name not in domains)
        for service in wanted.values():
            yield from services.running(service)
        yield bmc.all_answer(self.site, services.wait, lambda node: emulators[node.name].name)

    def _dnsmasq_config(self) -> File:
        text = render(
            "dnsmasq.conf",
            lab=self.lab,
            user=pwd.getpwuid(os.getuid()).pw_name,
            leases=self.site.sandbox.places.state / "dnsmasq.leases",
            tftp_root=ironic.tftp_root(self.lab),
            advertised_prefix=ADVERTISED_PREFIX,
        )
        return File(self.lab.layout.services / "dnsmasq.conf", text)

    def _dhcp(self) -> Work:
        tftp_root = ironic.tftp_root(self.lab)
        if self.lab.settings.build_ipxe:
            yield from self.site.ipxe.installed(tftp_root)
        else:
            for name in "snponly.efi", "undionly.kpxe":
                yield from copied(expected_host_file(name), tftp_root / name)
        yield from self._tls_boot_server()
        config, services = self._dnsmasq_config(), self.site.services
        argv = ["dnsmasq", "--keep-in-foreground", f"--conf-file={config.path}"]
        yield from services.running(Service("dnsmasq", argv, files=[config], as_root=True))
        yield Confirm(partial(services.wait, "dnsmasq", "the DHCP server", partial(dhcp.listens, self.site)))

    def _tls_boot_server(self) -> Work:
        lab, services, name = self.lab, self.site.services, "tls-boot-server"
        if not lab.settings.ipxe_enable_tls:
            yield from services.removed(name)
            return
        pair, origin = self.site.ipxe.certificate, lab.tls_boot_server
        place: Argv = [lab.layout.html, str(lab.ironic_address), str(IPXE_TLS_PORT)]
        argv: Argv = [sys.executable, "-I", TEMPLATES / "tls_server.py", *place, pair.certificate, pair.key]
        yield from services.running(Service(name, argv, inputs=[pair.pem]))
        yield Confirm(partial(services.wait, name, origin, partial(ironic.serves, self.site, origin)))
