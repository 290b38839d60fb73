"""Everything that the user can say about a lab, typed and with every default filled in."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from devenv.config import ironic_image
from devenv.config.areas.cluster import ClusterSettings
from devenv.config.areas.controllers import CheckoutSettings, ControllerSettings
from devenv.config.areas.fake import FakeSettings
from devenv.config.areas.host import HostSettings
from devenv.config.areas.images import ContainerImageSettings, NodeImageSettings
from devenv.config.areas.ipxe import IpxeSettings
from devenv.config.areas.ironic import AgentSettings, IronicImageSettings, IronicSettings
from devenv.config.areas.network import ExternalNetworkSettings, ExtraNetwork, ProvisioningNetworkSettings
from devenv.config.areas.nodes import NodeSettings
from devenv.config.areas.workload import WorkloadSettings
from devenv.config.hardware import MIXED_DRIVERS, PER_NODE, DataDisk, Hardware
from devenv.config.servers import ServerEntry
from devenv.config.trains import Pins

PROXY_NAMES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


class Names(frozenset[str]):
    """Names of settings, which answer to their field's spelling too."""

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).upper())


class Settings(
    ClusterSettings,
    HostSettings,
    NodeSettings,
    ExternalNetworkSettings,
    ProvisioningNetworkSettings,
    IronicSettings,
    IronicImageSettings,
    AgentSettings,
    ControllerSettings,
    CheckoutSettings,
    ContainerImageSettings,
    NodeImageSettings,
    FakeSettings,
    IpxeSettings,
    WorkloadSettings,
):
    """Made by `load` or `restore`. The areas hold the settings; the fields here hold their circumstances."""

    devenv_lab: str
    user: str
    home: Path
    xdg_cache_home: Path
    xdg_config_home: Path
    xdg_data_home: Path
    xdg_state_home: Path
    variables: Mapping[str, str] = Field(repr=False)  # The config file's variables over the environment's.

    given: Names  # What the user set, anywhere.
    flagged: Names  # What came from a flag, now or earlier.
    host_lab_needs: tuple[str, ...]  # The given settings that only a host lab can honour.
    cluster_reason: str  # Why `bootstrap_cluster` is what it is.

    pins: Pins  # Those of the lab's release train.
    extra_networks: tuple[ExtraNetwork, ...]
    local_images: Mapping[str, Path]  # Build contexts, by what precedes _LOCAL_IMAGE: "CAPM3", "IRONIC", ...
    node_overrides: Mapping[int, Mapping[str, Any]]
    ironic_overrides: Mapping[str, str] = Field(repr=False)  # Each OS_<GROUP>__<OPTION>.
    passed_to_ironic: Mapping[str, str]  # The variables that only ironic-image's containers understand.
    servers: tuple[ServerEntry, ...] = Field(repr=False)  # What NODES_FILE lists, in a lab of real servers.

    def hardware(self, index: int) -> Hardware:
        values: dict[str, Any] = {name: getattr(self, name) for name in PER_NODE}
        own = self.node_overrides.get(index, {})
        values = {name: own.get(name, value) for name, value in (values | {"mac": None}).items()}
        if values["bmc_driver"] == "mixed":
            values["bmc_driver"] = MIXED_DRIVERS[index % len(MIXED_DRIVERS)]
        extra_disks = (DataDisk(8 << 30),) if values.pop("vm_extradisks") else ()
        data_disks = extra_disks + values.pop("vm_data_disks")
        return Hardware(data_disks=data_disks, **values)

    @property
    def ironic_options(self) -> dict[str, str]:
        """The options that the user chose, as oslo.config's variables."""
        chosen = {option: getattr(self, name.lower()) for name, option in ironic_image.OPTION_OF.items()}
        texts = {option: str(v).lower() if isinstance(v, bool) else v for option, v in chosen.items() if v is not None}
        return {**texts, **self.ironic_overrides}

    @property
    def no_proxy(self) -> str:
        return self._proxy("NO_PROXY")

    @property
    def proxies(self) -> dict[str, str]:
        """The proxy variables that are set, in both cases, for another program's environment."""
        return {case: value for name in PROXY_NAMES if (value := self._proxy(name)) for case in (name, name.lower())}

    def _proxy(self, name: str) -> str:
        return (self.variables.get(name.lower()) or self.variables.get(name, "")).strip()
