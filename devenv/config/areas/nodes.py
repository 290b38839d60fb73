from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Ge, Le

from devenv.config.declaring import Area, computed, derived, fixed_while_up, setting
from devenv.config.features import BAREMETAL, MADE_NODES, VMS, WORKLOAD
from devenv.config.hardware import BmcDriver, BootMode, DataDisks, DiskBus, Filesystem, NicModel, ScsiModel
from devenv.config.units import BYTES, GIB, MIB
from devenv.config.values import MAX_NODES, Allowed, GuestPath, Secret, Username, Vlans, counted_in, matching

NodeCount = Annotated[int, Ge(0), Le(MAX_NODES), Allowed(f"0 to {MAX_NODES}")]
HostnameFormat = Annotated[
    str, matching(r"[\w.-]*%(0[1-9])?d[\w.-]*"), Allowed("a host name with one %d, as node-%d or node-%02d")
]
Memory = Annotated[int, counted_in(BYTES, MIB), Ge(256), Le(1 << 24), Allowed("256 or more whole MiB, as 4096 or 4G")]
Vcpus = Annotated[int, Ge(1), Le(255), Allowed("1 to 255")]
DiskSize = Annotated[int, counted_in(BYTES, GIB), Ge(1), Le(1 << 16), Allowed("1 to 65536 whole GiB, as 50 or 1T")]


class NodeSettings(Area):
    """Nodes"""

    num_nodes: NodeCount = setting(2, "Number of nodes (`--nodes`)", MADE_NODES)
    nodes_platform: Literal["libvirt", "fake", "baremetal"] = fixed_while_up(
        setting("libvirt", "Whether the nodes are VMs, simulated nodes or real servers (`--platform`)")
    )
    nodes_file: Path | None = setting(None, "JSON file that lists the servers; devenv only reads it", BAREMETAL)
    node_hostname_format: HostnameFormat = setting("node-%d", "Host name that DHCP gives a node", VMS)
    skip_apply_bmh: bool = setting(False, "Write the BareMetalHost manifests without applying them")
    libvirt_domain_type: Literal["kvm", "qemu"] | None = setting(
        None, "Whether VMs use hardware acceleration (kvm) or emulation (qemu)", VMS, unset="kvm where it works"
    )

    bmc_driver: Literal["mixed", BmcDriver] = derived(
        "mixed; redfish for fake nodes and secure boot",
        lambda s: "redfish" if s.nodes_platform == "fake" or s.libvirt_secure_boot else "mixed",
        "BMC protocol; with mixed, the nodes get ipmi, redfish and redfish-virtualmedia in turn",
        MADE_NODES,
    )
    bmc_username: Username = setting("admin", "BMC user, in ASCII; up to 16 bytes with IPMI", MADE_NODES)
    bmc_password: Secret = setting("password", "BMC password, in ASCII; up to 20 bytes with IPMI", MADE_NODES)
    boot_mode: BootMode = setting("UEFI", "Firmware with which a node boots")
    target_node_memory: Memory | None = setting(
        None, "Memory of a node", MADE_NODES, unset="1024 with the small agent, else 4096"
    )
    target_node_vcpus: Vcpus = setting(2, "Number of processors in a node", MADE_NODES)
    target_node_disk: DiskSize = setting(50, "Size of the root disk", MADE_NODES)
    vm_disk_bus: DiskBus = setting("scsi", "Bus of the root disk", MADE_NODES)
    vm_scsi_model: ScsiModel = setting("virtio-scsi", "Model of the SCSI controller", VMS)
    vm_nic_model: NicModel = setting("virtio", "Model of the network cards", VMS)
    vm_tpm_emulator: bool = setting(False, "Add a TPM 2.0", VMS)
    vm_rng: bool = setting(True, "Add a random number generator", VMS)
    vm_guest_agent: bool = setting(False, "Add a channel for the QEMU guest agent", VMS)
    vm_trunk_vlans: Vlans = setting((), "Tagged VLANs that reach the node on an extra NIC", VMS)
    vm_data_disks: DataDisks = setting((), "More disks, from which the node never boots", MADE_NODES)
    vm_extradisks: bool = setting(False, "Add a blank 8 GiB disk before the data disks", MADE_NODES)
    vm_extradisks_file_system: Filesystem = setting("ext4", "Filesystem that a Machine puts on VM_EXTRADISKS", WORKLOAD)
    vm_extradisks_mount_dir: GuestPath = setting("/mnt/disk2", "Where a Machine mounts VM_EXTRADISKS", WORKLOAD)

    libvirt_firmware: str = computed(
        "bios for BOOT_MODE legacy, else uefi", lambda s: "bios" if s.boot_mode == "legacy" else "uefi"
    )
    libvirt_secure_boot: bool = computed("true for BOOT_MODE UEFISecureBoot", lambda s: s.boot_mode == "UEFISecureBoot")
