"""One table of what can be asked of a node, and how it must end on a VM and on a fake node alike.

A scenario with `on_fake` is a known difference, which docs/fake-nodes.md lists.
"""

import hashlib
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tests.support.images import make_live_iso
from tests.support.labs import eventually
from tests.support.twins import IMPATIENT_AGENT, qemu_img

WRONG_DIGEST = "0" * 64
# The node of the whole table: sda and vda of one size, a formatted vdb that cleaning spares, and a tiny vdc.
SETTINGS = {
    "TARGET_NODE_DISK": 5,
    "VM_DATA_DISKS": "5G,512M:ext4,16M",
    "NODE_HOSTNAME_FORMAT": "rack1-n%02d",
    "BMC_DRIVER": "redfish-virtualmedia",
    "IRONIC_KERNEL_PARAMS": IMPATIENT_AGENT,
    # It never boots. sushy-tools updates firmware only if Ironic names the system, as it does when there are several.
    "NODE_1_SKIP_APPLY_BMH": "true",
}
PAIR = [{"name": "/dev/sda"}, {"name": "/dev/vda"}]
MIRROR = {"controller": "software", "raid_level": "1", "size_gb": 2, "physical_disks": PAIR}
CREATE_RAID, DELETE_RAID = ("raid", "create_configuration"), ("raid", "delete_configuration")
BIOS_FIELDS = ("attribute_type", "allowable_values", "lower_bound", "upper_bound", "max_length", "read_only", "unique")
ONLY_ON_FAKE_NODES = {"BootRetryCount", "ProcVirtualization"}


@dataclass(frozen=True)
class Scenario:
    """`run` takes a Twin and returns what it saw. An expected error is a pattern, and all else must be equal."""

    run: Callable
    expected: dict
    on_fake: dict | None = None

    def compare(self, vm, fake):
        """Run it on both nodes at once."""
        with ThreadPoolExecutor() as pool:
            seen = list(pool.map(self.run, (vm, fake)))
        print(f"VM: {seen[0]}\nfake node: {seen[1]}")
        on_vm, on_fake = as_expected(seen[0], self.expected), as_expected(seen[1], self.on_fake or self.expected)
        assert self.on_fake or on_vm == on_fake


def as_expected(seen, expected):
    """What was seen, with the error's pattern in place of the error, whose other words are each node's own."""
    seen = {"error": None} | seen
    if "error" in expected and re.search(expected["error"], seen["error"] or "", re.DOTALL):
        seen["error"] = expected["error"]
    expected = {"error": None} | expected
    assert {name: seen.get(name) for name in expected} == expected
    return seen


def ends(state, error=None, **more):
    return {"state": state, **({"error": error} if error else {}), **more}


def hardware(twin):
    return twin.hardware()


def deploying(name="disk.qcow2", size=None, checksum=None, **instance_info):
    def run(twin):
        url, digest = twin.image(name, size)
        return twin.deploy(url, checksum or digest, **instance_info)

    return run


def with_checksum_file(text):
    def run(twin):
        url, _ = twin.image()
        digest = hashlib.sha512(twin.path_of("disk.qcow2").read_bytes()).hexdigest()
        return twin.deploy(url, twin.serve("SUMS", text.format(digest).encode()))

    return run


def missing_image(twin):
    return twin.deploy(twin.url_of("absent.qcow2"), WRONG_DIGEST)


def missing_checksum_file(twin):
    return twin.deploy(twin.image()[0], twin.url_of("absent.sha256sum"))


def made_with(*options):
    def run(twin):
        qemu_img("create", "-f", "qcow2", *options, twin.path_of("made.qcow2"), "64M")
        return twin.deploy(*twin.digested("made.qcow2"))

    return run


def build_raid(twin, *logical_disks, interface="agent", steps=(CREATE_RAID,)):
    twin.manage()
    twin.set(raid_interface=interface)
    twin.call("PUT", "/states/raid", {"logical_disks": list(logical_disks)})
    return twin.clean(*steps)


def raid(*logical_disks):
    return lambda twin: build_raid(twin, *logical_disks)


def disks_after_inspection(twin):
    """In whole GiB, since an array's metadata takes a little room."""
    assert twin.move("inspect") == {"state": "manageable", "error": None}
    return {name: round(disk["size"] / 2**30) for name, disk in twin.hardware()["disks"].items()}


def life_of_an_array(twin):
    stripe = MIRROR | {"raid_level": "0", "size_gb": "MAX"}
    assert build_raid(twin, MIRROR, stripe) == {"state": "manageable", "error": None}
    seen = {"disks": disks_after_inspection(twin)}
    twin.provide()
    seen |= twin.deploy(*twin.image(), root_device={"name": "/dev/md0"})
    twin.move("deleted")
    seen["built twice"] = "Partitions detected" in twin.clean(CREATE_RAID)["error"]
    assert twin.clean(DELETE_RAID) == {"state": "manageable", "error": None}
    return seen | {"disks afterwards": list(disks_after_inspection(twin))}


def image_left_on_a_data_disk(twin):
    """RAID refuses a disk that has partitions, and so tells where the image went."""
    hints = {"size": ">= 5", "serial": "<in> _VD", "rotational": True}
    assert twin.deploy(*twin.image("disk.raw"), image_disk_format="raw", root_device=hints)["state"] == "active"
    twin.set(automated_clean=False)
    twin.move("deleted")
    seen = build_raid(twin, MIRROR)
    return seen | {"once erased": twin.clean(("deploy", "erase_devices_metadata"), CREATE_RAID, DELETE_RAID)["state"]}


def hardware_mirror(twin):
    seen = build_raid(twin, {"raid_level": "1", "size_gb": 4}, interface="redfish")
    if seen["state"] == "manageable":
        seen["disks"] = disks_after_inspection(twin)
        twin.provide()
        seen |= twin.deploy(*twin.image())
        twin.move("deleted")
        twin.clean(DELETE_RAID)
        seen["disks afterwards"] = list(disks_after_inspection(twin))
    return seen


def work_after_a_failure_on_the_bmc(twin):
    seen = build_raid(twin, {"raid_level": "1", "size_gb": 500}, interface="redfish")
    twin.provide()
    return seen | {"then": twin.deploy(*twin.image())}


def bios(twin):
    return {setting["name"]: setting for setting in twin.call("GET", "/bios?detail=true")["bios"]}


def bios_registry(twin):
    settings = {name: setting for name, setting in bios(twin).items() if name not in ONLY_ON_FAKE_NODES}
    return {name: [setting[field] for field in BIOS_FIELDS] for name, setting in settings.items()}


def setting_bios(name, value):
    def run(twin):
        step = "bios", "apply_configuration", {"settings": [{"name": name, "value": value}]}
        seen = twin.clean(step, disable_ramdisk=True)  # That saves the VM two boots.
        return seen | {"value": bios(twin).get(name, {}).get("value")}

    return run


def updating(component, name, *, is_served=True):
    def versions(twin):
        return {one["component"]: one["current_version"] for one in twin.call("GET", "/firmware")["firmware"]}

    def run(twin):
        url, before = twin.serve(name, b"firmware") if is_served else twin.url_of(name), versions(twin)
        seen = twin.clean(("firmware", "update", {"settings": [{"component": component, "url": url}]}))
        return seen | {"updated": [name for name, version in versions(twin).items() if version != before[name]]}

    return run


def live_iso(boot_interface):
    def run(twin):
        # An agent would say so on a VM's console, and in the simulator's log that Ironic has no use for it.
        command = ("logs", "simulator", "--lines", "100000") if twin.is_fake else ("console", twin.name)
        booted, agent = ("booted a live ISO", "lookup:") if twin.is_fake else ("NO-CONFIG-DRIVE", "python-agent")

        def count(text):
            return twin.lab.run(*command).stdout.count(text)

        with tempfile.TemporaryDirectory() as folder:
            url = twin.serve("live.iso", make_live_iso(Path(folder, "live.iso")).read_bytes())
        boots, agents = count(booted), count(agent)
        twin.enable_pxe()
        twin.set(boot_interface=boot_interface, deploy_interface="ramdisk", instance_info={"boot_iso": url})
        seen = twin.move("active")
        eventually(lambda: count(booted) > boots, 600, pause=2)
        time.sleep(3)
        return seen | {"runs an agent": count(agent) > agents}

    return run


NO_DISK = ends("deploy failed", "No suitable device was found for deployment using these hints")
NO_STORAGE, DEPLOYED = "Error finding storage collection", {"state": "active", "error": None}
DRIVES = {"/dev/sda": 5, "/dev/vda": 5, "/dev/vdb": 0, "/dev/vdc": 0}
SCENARIOS = {
    "inventory": Scenario(hardware, {}),
    "host name": Scenario(hardware, {"hostname": "rack1-n00", "root disk": "/dev/sda"}),
    # Root device hints and cleaning
    "hint matches no disk": Scenario(deploying(root_device={"serial": "no-such-disk"}), NO_DISK),
    "hint matches a spared disk": Scenario(deploying(root_device={"name": "/dev/vdb"}), NO_DISK),
    "hints pick a data disk": Scenario(
        image_left_on_a_data_disk,
        ends("clean failed", "Partitions detected on devices /dev/vda(?!,)", **{"once erased": "manageable"}),
    ),
    # Images
    "image is missing": Scenario(missing_image, ends("deploy failed", "absent.qcow2.*404")),
    "checksum is wrong": Scenario(
        deploying(checksum=WRONG_DIGEST), ends("deploy failed", "failed to verify against checksum")
    ),
    "checksum file is missing": Scenario(missing_checksum_file, ends("deploy failed", "Download.*status code 404")),
    "checksum file lacks the image": Scenario(
        with_checksum_file("{}  other.qcow2\n"), ends("deploy failed", "does not contain name disk.qcow2")
    ),
    "checksum file lists the image": Scenario(
        with_checksum_file(f"# Sums\n{WRONG_DIGEST} *other.qcow2\nSHA512 (disk.qcow2) = {{}}\n"), ends("active")
    ),
    "qcow2 is larger than the disk": Scenario(
        deploying(size="6G"), ends("deploy failed", "Writing image to device /dev/sda failed")
    ),
    "raw is larger than the disk": Scenario(
        deploying("disk.raw", image_disk_format="raw", root_device={"name": "/dev/vdc"}),
        ends("deploy failed", "No space left on device"),
    ),
    "raw is said to be qcow2": Scenario(
        deploying("disk.raw", image_disk_format="qcow2"), ends("deploy failed", "Expected format was qcow2")
    ),
    "qcow2 is said to be raw": Scenario(
        deploying(image_disk_format="raw"), ends("deploy failed", "valid partition table")
    ),
    "format is not permitted": Scenario(deploying("disk.vdi"), ends("deploy failed", "Detected image format was vdi")),
    "image has a backing file": Scenario(
        made_with("-u", "-b", "base.qcow2", "-F", "qcow2"), ends("deploy failed", "failed safety check")
    ),
    "image is blank": Scenario(made_with(), ends("deploy failed", "valid partition table"), on_fake=ends("active")),
    "live ISO on virtual media": Scenario(
        live_iso("redfish-virtual-media"), ends("active", **{"runs an agent": False})
    ),
    "live ISO through iPXE": Scenario(live_iso("ipxe"), ends("active", **{"runs an agent": False})),
    # RAID
    "software RAID": Scenario(
        life_of_an_array,
        ends("active", disks=DRIVES | {"/dev/md0": 1, "/dev/md1": 6}, **{"built twice": True}),
    ),
    "software RAID begins with a stripe": Scenario(
        raid(MIRROR | {"raid_level": "0"}), ends("clean failed", "requires RAID-1 for the first logical disk")
    ),
    "software RAID lacks a disk": Scenario(
        raid(MIRROR | {"physical_disks": [PAIR[0], {"size": "> 100"}]}),
        ends("clean failed", "No candidates for physical disk"),
    ),
    "software RAID is too large": Scenario(
        raid(MIRROR | {"size_gb": 6}), ends("clean failed", "Failed to create partitions on /dev/sda")
    ),
    "hardware RAID": Scenario(
        hardware_mirror,
        ends("clean failed", NO_STORAGE),
        on_fake=ends(
            "active", disks={"/dev/sda": 4, "/dev/vdb": 0, "/dev/vdc": 0}, **{"disks afterwards": list(DRIVES)}
        ),
    ),
    "hardware RAID is too large": Scenario(
        work_after_a_failure_on_the_bmc,
        ends("clean failed", NO_STORAGE, then=DEPLOYED),
        on_fake=ends("clean failed", "failed to find matching physical disks", then=DEPLOYED),
    ),
    # BIOS and firmware
    "BIOS registry": Scenario(
        bios_registry, {"ProcTurboMode": ["Enumeration", ["Enabled", "Disabled"], None, None, None, False, None]}
    ),
    "BIOS setting": Scenario(setting_bios("EmbeddedSata", "Ahci"), ends("manageable", value="Ahci")),
    "BIOS value is not allowed": Scenario(
        setting_bios("ProcTurboMode", "Sideways"), ends("clean failed", "invalid value", value="Enabled")
    ),
    "BIOS setting is read-only": Scenario(
        setting_bios("NumCores", "12"), ends("clean failed", "invalid value", value="10")
    ),
    "BIOS setting is unknown": Scenario(
        setting_bios("Warp", "9"), ends("manageable", value="9"), on_fake=ends("clean failed", "no BIOS attribute Warp")
    ),
    "BIOS update": Scenario(updating("bios", "bios.bin"), ends("manageable", updated=["bios"])),
    "BMC update": Scenario(
        updating("bmc", "bmc-2.5.bin"),
        ends("manageable", updated=["bios"]),
        on_fake=ends("manageable", updated=["bmc"]),
    ),
    "firmware is missing": Scenario(
        updating("bios", "absent.bin", is_served=False),
        ends("manageable", updated=["bios"]),
        on_fake=ends("clean failed", "Firmware update failed.*404", updated=[]),
    ),
}
