"""What BMO's suite needs beside a lab: a key, a live ISO, a config file and variables."""

import hashlib
import os
import shlex
from pathlib import Path

import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from devenv.backends import boot_images
from devenv.backends.files import SECRET, File, as_yaml, ensure_written
from devenv.components.images.boot_files import TEST_IMAGE
from devenv.components.nodes.bmc_lists import BmcLists
from devenv.core import Assembly, OnLab, kinds
from devenv.engine import Change, Record, Work

CONFIG = "test/e2e/config/ironic.yaml"
# A fake node passes through these states sooner than the suite would look again.
PASSING = "registering", "inspecting", "provisioning", "deprovisioning", "power-state", "servicing"
# Some of the suite's own pauses are 10 ms, and all those questions would take much of a core from the lab.
PAUSE_WHILE_PASSING, PAUSE = "100ms", "400ms"
EMULATED_TIMEOUTS = {
    "default/wait-connect-ssh": "6m",
    "default/wait-user-data": "1m",
    "default/wait-provisioning": "5m",
}


def _key_file(assembly: Assembly) -> Path:
    return assembly.layout.services / "suite/key"


def suite_key(lab: Assembly | None) -> Ed25519PrivateKey:
    """The lab's, if it has one, since a new key would restart Ironic."""
    if lab and _key_file(lab).exists():
        key = serialization.load_ssh_private_key(_key_file(lab).read_bytes(), None)
        assert isinstance(key, Ed25519PrivateKey)
        return key
    return Ed25519PrivateKey.generate()


def public_of(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


class Supplies(OnLab):
    def __init__(self, assembly: Assembly, key: Ed25519PrivateKey) -> None:
        super().__init__(assembly)
        self._key, self._key_file = key, _key_file(assembly)
        self._iso = self.layout.images / "suite-live.iso"
        self.config, self.programs = self._key_file.with_name("config.yaml"), self._key_file.with_name("bin")
        # The suite takes its nodes from the head of a list, so with this one a second pass gets the others.
        self.bmcs_backwards = self._key_file.with_name("bmcs-backwards.yaml")

    def ensure_made(self) -> Work:
        form = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        if not (self._key_file.exists() and self._iso.exists()):
            yield Record(self.ledger.claim, kinds.PATH, self._iso)
            yield Change("create", str(self._iso), self._make_iso)
            yield from File(self._key_file, self._key.private_bytes(*form).decode(), SECRET).changes()
        public = File(self._key_file.with_suffix(".pub"), public_of(self._key))
        bmcs = yaml.safe_load(BmcLists(self.assembly.context).of_bmo.read_bytes())
        backwards = File(self.bmcs_backwards, as_yaml(bmcs[::-1]), SECRET)
        yield from ensure_written([public, backwards, File(self.config, self._config()), self._sudo()])

    def variables(self) -> dict[str, str]:
        """They beat the suite's config file. Several have another meaning in `devenv env`."""
        lab, credentials = self.lab, self.assembly.credentials
        with (self.layout.images / TEST_IMAGE).open("rb") as image:
            checksum = hashlib.file_digest(image, "sha256").hexdigest()
        values = {
            **dict.fromkeys(("DEPLOY_IRONIC", "DEPLOY_BMO", "DEPLOY_CERT_MANAGER"), "false"),
            "USE_EXISTING_CLUSTER": "true",
            "IMAGE_URL": f"{lab.image_server}/images/{TEST_IMAGE}",
            "IMAGE_CHECKSUM": checksum,
            "ISO_IMAGE_URL": f"{lab.image_server}/images/{self._iso.name}",
            "SSH_CHECK_PROVISIONED": str(lab.has_vms).lower(),
            "SSH_USERNAME": "root",
            "SSH_PRIV_KEY": self._key_file,
            "SSH_PUB_KEY": self._key_file.with_suffix(".pub"),
            "IRONIC_PROVISIONING_IP": lab.ironic_address,
            "IRONIC_PROVISIONING_PORT": self.settings.ironic_api_port,
            "IRONIC_USERNAME": credentials.username,
            "IRONIC_PASSWORD": credentials.password,
            "BOOT_MODE": self.settings.boot_mode,
        }
        return {name: str(value) for name, value in values.items()}

    def _make_iso(self) -> None:
        if self.lab.has_vms:
            boot_images.make_live_iso(self.settings.devenv_cache_dir, self._iso, public_of(self._key))
        else:
            self._iso.write_bytes(bytes(2**16))  # A fake node reads none of it.

    def _config(self) -> str:
        config = yaml.safe_load((self.settings.bmopath / CONFIG).read_bytes())
        for name, (timeout, *pause) in config.get("intervals", {}).items():
            if self.lab.is_emulated:
                config["intervals"][name] = [EMULATED_TIMEOUTS.get(name, timeout), *pause]
            elif self.lab.has_vms:
                continue
            elif name.partition("/wait-")[2] not in PASSING:
                config["intervals"][name] = [timeout, PAUSE]
            elif not any(one.endswith("ms") for one in pause):
                config["intervals"][name] = [timeout, PAUSE_WHILE_PASSING]
        return as_yaml(config)

    def _sudo(self) -> File:
        """The suite reads each console with `sudo cat`, where the system's libvirt would keep its log."""
        logs = {node.domain: self.assembly.platform.console_log(node) or os.devnull for node in self.lab.nodes}
        cases = (f"cat\\ */{name}-serial0.log) exec cat {shlex.quote(str(log))} ;;\n" for name, log in logs.items())
        refusal = '*) echo "devenv runs nothing as root for the suite: $*" >&2; exit 1 ;;'
        return File(self.programs / "sudo", f'#!/bin/sh\ncase "$*" in\n{"".join(cases)}{refusal}\nesac\n', 0o755)
