"""Ironic's user, password and certificates, the clouds.yaml that holds them, and the user's SSH keys."""

import base64
import hashlib
import uuid
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import bcrypt

from devenv.backends.certificates import KeyPair, ensure_authority, ensure_issued
from devenv.backends.files import SECRET, File, as_yaml
from devenv.config import Settings
from devenv.engine import Work

# Servers check the hash on every request. A slow one would protect nothing: the password lies in the same folder.
BCRYPT_COST = 4


def htpasswd_line(username: str, password: str, lab_id: str) -> str:
    """The salt derives from the lab and the user, so that the line is the same on every run."""
    characters = base64.b64encode(hashlib.sha256(f"{lab_id}:{username}".encode()).digest(), b"./")[:21]
    salt = b"$2b$%02d$%b." % (BCRYPT_COST, characters)
    return f"{username}:{bcrypt.hashpw(password.encode(), salt).decode()}\n"


def ssh_keys(settings: Settings) -> list[str]:
    """Without their comments, which cloud-init would read as a template, and a boot script as commands."""
    path = settings.ssh_pub_key
    lines = map(str.split, path.read_text(errors="replace").splitlines() if path.is_file() else [])
    return [" ".join(words[:2]) for words in lines if words and not words[0].startswith("#")]


def ramdisk_ssh_key(settings: Settings) -> str:
    return next(iter(ssh_keys(settings)), "")


class Credentials:
    """Given by the user, else saved by an earlier run, else new."""

    def __init__(self, settings: Settings, lab_id: str) -> None:
        self._settings = settings
        self._lab_id = lab_id
        self._folder = settings.ironic_auth_dir
        self.username = settings.ironic_username or self._saved("username") or str(uuid.uuid4())
        self.password = settings.ironic_password or self._saved("password") or str(uuid.uuid4())

    @property
    def are_saved(self) -> bool:
        return bool(self._saved("password"))

    @property
    def certificate(self) -> KeyPair:
        return KeyPair(self._settings.ironic_cert_file, self._settings.ironic_key_file)

    @property
    def authority(self) -> KeyPair:
        return KeyPair(self._settings.ironic_cacert_file, self._settings.ironic_cakey_file)

    @cached_property
    def htpasswd(self) -> File:
        return File(self._folder / "ironic-htpasswd", htpasswd_line(self.username, self.password, self._lab_id), SECRET)

    def ensure_saved(self, hosts: Sequence[str]) -> Work:
        """Save the credentials, and have a certificate for `hosts`."""
        settings = self._settings
        if settings.ironic_basic_auth:
            yield from File(self._folder / "ironic-username", self.username, SECRET).changes()
            yield from File(self._folder / "ironic-password", self.password, SECRET).changes()
            yield from self.htpasswd.changes()
        if settings.ironic_tls_setup:
            yield from ensure_authority(self.authority, "Ironic CA")
            yield from ensure_issued(self.certificate, self.authority, "ironic", hosts=hosts)

    def clouds_file(self, path: Path, endpoint: str, *, verify: bool = True) -> File:
        cloud: dict[str, object] = {"auth_type": "none", "baremetal_endpoint_override": endpoint}
        if self._settings.ironic_basic_auth:
            cloud |= {"auth_type": "http_basic", "auth": {"username": self.username, "password": self.password}}
        if self._settings.ironic_tls_setup:
            cloud |= {"cacert": str(self._settings.ironic_cacert_file)} if verify else {"verify": False}
        return File(path, as_yaml({"clouds": {self._settings.os_cloud: cloud}}), SECRET)

    def _saved(self, part: str) -> str:
        try:
            return (self._folder / f"ironic-{part}").read_text().rstrip("\n")
        except OSError:
            return ""
