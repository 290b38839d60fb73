"""A node that tests drive through Ironic's API alone, so that a VM and a fake node can be given the same work."""

import contextlib
import hashlib
import subprocess

from devenv.backends import boot_images
from tests.support.labs import CACHE, eventually

API_VERSION = "1.87"
# Or the real agent would try a bad image ten times, and wait half a minute for a disk that a hint names.
IMPATIENT_AGENT = "console=ttyS0 ipa-image-download-connection-retries=0 ipa-disk-wait-attempts=1 ipa-disk-wait-delay=0"
PATIENCE = 600
# What an inventory says of the hardware that the settings describe.
DISK_FIELDS = ("size", "serial", "rotational", "hctl", "wwn")


class Twin:
    def __init__(self, lab, name="node-0"):
        self.lab, self.name, self._ironic = lab, name, lab.ironic()
        self.is_fake = lab.settings.get("NODES_PLATFORM") == "fake"
        self._as_enrolled = self.node()

    def call(self, method, path="", body=None):
        reply = self._ironic.request(f"/nodes/{self.name}{path}", method, json=body, microversion=API_VERSION)
        assert reply.ok, reply.text
        return reply.json() if reply.content else None

    def node(self):
        return self.call("GET")

    def set(self, **fields):
        self.call("PATCH", body=[{"op": "add", "path": f"/{name}", "value": value} for name, value in fields.items()])

    def enable_pxe(self):
        """An inspection from virtual media leaves a VM no port that may boot."""
        first = min(self._ironic.ports(node_id=self._as_enrolled["uuid"]), key=lambda port: port.address)
        self.call("PUT", "/maintenance", {})  # Or Ironic refuses the change on an available node.
        self._ironic.update_port(first.id, is_pxe_enabled=True)
        self.call("DELETE", "/maintenance")

    def move(self, verb, **arguments):
        """The state in which the node comes to rest, and its error."""
        self.call("PUT", "/states/provision", {"target": verb, **arguments})
        node = eventually(self._at_rest, PATIENCE, pause=0.5)
        return {"state": node["provision_state"], "error": node["last_error"]}

    def clean(self, *steps, **options):
        """Each step is an interface, a name and perhaps arguments."""
        self.manage()
        steps = [dict(zip(("interface", "step", "args"), step, strict=False)) for step in steps]
        return self.move("clean", clean_steps=steps, **options)

    def deploy(self, url, checksum, **instance_info):
        self.set(instance_info={"image_source": url, "image_checksum": checksum, **instance_info})
        return self.move("active")

    def manage(self):
        self.call("DELETE", "/maintenance")
        if self.node()["provision_state"] != "manageable":
            assert self.move("manage")["state"] == "manageable"

    def provide(self):
        self.manage()
        assert self.move("provide") == {"state": "available", "error": None}

    def inventory(self):
        return self.call("GET", "/inventory")

    def hardware(self):
        found = self.inventory()
        inventory = found["inventory"]
        nics = (nic for nic in inventory["interfaces"] if "." not in nic["name"])  # Without the agent's own VLANs.
        return {
            "hostname": inventory["hostname"],
            "boot mode": inventory["boot"]["current_boot_mode"],
            "processors": (inventory["cpu"]["count"], inventory["cpu"]["architecture"]),
            "memory": inventory["memory"]["physical_mb"],
            "disks": {disk["name"]: {field: disk[field] for field in DISK_FIELDS} for disk in inventory["disks"]},
            "root disk": found["plugin_data"].get("root_disk", {}).get("name"),
            "NICs": {nic["name"]: nic["mac_address"] for nic in nics},
        }

    def url_of(self, name):
        """On the lab's image server."""
        address = self.lab.settings.get("BARE_METAL_PROVISIONER_NETWORK", "172.22.0.0/24").partition("/")[0]
        host = f"[{address}1]" if ":" in address else f"{address.removesuffix('0')}1"
        return f"http://{host}/images/{self.name}/{name}"

    def path_of(self, name):
        """Each node has a folder of its own, since two may be given their work at once."""
        (folder := self.lab.working_dir / "ironic/html/images" / self.name).mkdir(exist_ok=True)
        return folder / name

    def serve(self, name, content):
        self.path_of(name).write_bytes(content)
        return self.url_of(name)

    def image(self, name="disk.qcow2", size=None):
        """The URL and the digest of the test disk in the format that `name` ends in. Fake labs get the real one too."""
        path, kind = self.path_of(name), name.rpartition(".")[2]
        qemu_img("convert", "-O", kind, boot_images.test_disk(CACHE).ensure() / "test-image.qcow2", path)
        if size:
            qemu_img("resize", "-f", kind, path, size)
        return self.digested(name)

    def digested(self, name):
        with self.path_of(name).open("rb") as file:
            return self.url_of(name), hashlib.file_digest(file, "sha256").hexdigest()

    @contextlib.contextmanager
    def restored(self):
        """Afterwards the node is available and as it was enrolled, with blank disks unless it has RAID."""
        try:
            yield self
        finally:
            node = eventually(self._at_rest, PATIENCE)
            self.call("DELETE", "/maintenance")
            if node["provision_state"] in ("active", "deploy failed"):
                # Cleaning takes a boot, so it is only for a node whose disk has been written.
                self.set(automated_clean=node["provision_state"] == "active" and node["deploy_interface"] == "direct")
                self.move("deleted")
            self.set(automated_clean=False)
            if self.node()["provision_state"] != "available":
                self.provide()
            self.call("PUT", "/states/raid", {})
            fields = ("properties", "automated_clean", "raid_interface", "boot_interface", "deploy_interface")
            self.set(instance_info={}, **{field: self._as_enrolled[field] for field in fields})

    def _at_rest(self):
        node = self.node()
        is_moving = node["target_provision_state"] and "failed" not in node["provision_state"]
        return None if is_moving or node["reservation"] or node["target_power_state"] else node


def qemu_img(*arguments):
    subprocess.run(["qemu-img", *arguments], check=True, capture_output=True)
