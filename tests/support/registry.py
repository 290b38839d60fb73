"""A real container registry on loopback, and disk images in it as `oras push` stores them."""

import base64
import contextlib
import hashlib
import json
import subprocess

import bcrypt
import httpx
import yaml

from devenv.backends import machine
from tests.support.labs import eventually

MANIFEST, INDEX = "application/vnd.oci.image.manifest.v1+json", "application/vnd.oci.image.index.v1+json"
NO_CONFIG, CONTAINER_CONFIG = "application/vnd.oci.empty.v1+json", "application/vnd.oci.image.config.v1+json"


@contextlib.contextmanager
def registry(folder, port):
    (folder / "htpasswd").write_bytes(b"user:" + bcrypt.hashpw(b"password", bcrypt.gensalt(4)))
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "registry")}},
        "http": {"addr": f"127.0.0.1:{port}"},
        "auth": {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}},
    }
    (folder / "registry.yaml").write_text(yaml.safe_dump(settings))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["docker-registry", "serve", folder / "registry.yaml"], **quiet) as server:
        try:
            eventually(lambda: machine.port_answers(port))
            yield
        finally:
            server.kill()


class Repository:
    """`url` is what devenv takes, less the tag, and `login` is the environment that lets it pull."""

    def __init__(self, folder, host, client):
        self.url, self.login, self._client = f"oci://{host}/disks/os", {"DOCKER_CONFIG": str(folder)}, client
        auths = {host: {"auth": base64.b64encode(b"user:password").decode()}}
        (folder / "config.json").write_text(json.dumps({"auths": auths}))

    def push(self, tag, *files, config=NO_CONFIG):
        """Returns the manifest's descriptor."""
        layers = [self._blob(content, "application/vnd.oci.image.layer.v1.tar") for content in files]
        return self._manifest(tag, MANIFEST, {"config": self._blob(b"{}", config), "layers": layers})

    def push_index(self, tag, variants):
        """`variants` has a file for each pair of an architecture and a disk type."""
        manifests = [
            self.push(f"{tag}-{architecture}-{disk_type}", content)
            | {"platform": {"os": "linux", "architecture": architecture}, "annotations": {"disktype": disk_type}}
            for (architecture, disk_type), content in variants.items()
        ]
        self._manifest(tag, INDEX, {"manifests": manifests})

    def _blob(self, content, media_type):
        descriptor = _describe(content, media_type)
        place = httpx.URL(self._client.post("blobs/uploads/").raise_for_status().headers["Location"])
        self._client.put(place.copy_add_param("digest", descriptor["digest"]), content=content).raise_for_status()
        return descriptor

    def _manifest(self, tag, media_type, fields):
        content = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode()
        self._client.put(f"manifests/{tag}", content=content, headers={"Content-Type": media_type}).raise_for_status()
        return _describe(content, media_type)


def _describe(content, media_type):
    return {"mediaType": media_type, "size": len(content), "digest": f"sha256:{hashlib.sha256(content).hexdigest()}"}


@contextlib.contextmanager
def serving_repository(folder):
    port = machine.free_port()
    options = {"auth": ("user", "password"), "trust_env": False, "timeout": 120}
    with registry(folder, port), httpx.Client(base_url=f"http://127.0.0.1:{port}/v2/disks/os", **options) as client:
        yield Repository(folder, f"127.0.0.1:{port}", client)
