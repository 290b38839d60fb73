"""The lists of BMCs that upstream's end-to-end suites read. Each suite means another NIC by `ipAddress`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from devenv.backends.files import SECRET, File, as_yaml, ensure_written
from devenv.core import Part, Steps
from devenv.engine import Step
from devenv.model.nodes import Node


class BmcLists(Part):
    @property
    def of_bmo(self) -> Path:
        return self.layout.bmcs / "bmcs.yaml"

    @property
    def of_capm3(self) -> Path:
        return self.layout.bmcs / "capm3-bmcs.yaml"

    def steps(self) -> Iterator[Step]:
        yield Step("bmc-lists", "configure", lambda: ensure_written(self.files()), (Steps.FOLDER,))

    def files(self) -> Iterator[File]:
        yield self._list(self.of_bmo, self._for_bmo)
        yield self._list(self.of_capm3, self._for_capm3)

    def variables(self) -> dict[str, str]:
        return {"E2E_BMCS_CONF_FILE": str(self.of_bmo), "E2E_BMCS_CONFIG": str(self.of_capm3)}

    def _list(self, path: Path, own: Callable[[Node], dict[str, str]]) -> File:
        return File(path, as_yaml([own(node) | _access(node) for node in self.lab.nodes]), SECRET)

    def _for_bmo(self, node: Node) -> dict[str, str]:
        """The suite finds a console's log by the name of the domain."""
        address = self.lab.listed_address(node)
        fits = int(address) > int(self.settings.cluster_dhcp_range_end)
        return {"name": node.domain, **({"ipAddress": str(address)} if fits else {})}

    def _for_capm3(self, node: Node) -> dict[str, str]:
        """The suite names the BareMetalHost so."""
        subnet = self.lab.external_subnets[0]
        fits = self.settings.nodes_platform != "baremetal" and node.index < subnet.leases
        return {"name": node.name, **({"ipAddress": str(subnet.first_lease + node.index)} if fits else {})}


def _access(node: Node) -> dict[str, Any]:
    return {
        "address": node.bmc.address,
        "user": node.bmc.username,
        "password": node.bmc.password,
        "disableCertificateVerification": node.bmc.is_redfish and not node.bmc.verifies,
        "bootMacAddress": node.mac,
        "bootMode": node.hardware.boot_mode,
        "rootDeviceHints": node.root_device_hints,
    }
