"""What stands in for the internet inside a machine: a registry with TLS and a file server, on one address."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from devenv.backends.cache import Artifact
from devenv.backends.commands import run
from tests.support.rig.paths import BUILDS

ADDRESS = "198.51.100.1"
REGISTRY = ADDRESS
FILES_PORT = 8480
FILES_URL = f"http://{ADDRESS}:{FILES_PORT}"
OCI = "application/vnd.oci.image"


def certificate():
    """A folder with the registry's tls.crt and tls.key. Machines and the node image trust it."""

    def build(folder):
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=rig"
        run(f"{request} -addext subjectAltName=IP:{ADDRESS} -keyout tls.key -out tls.crt".split(), cwd=folder)

    return Artifact("the registry's certificate", BUILDS / f"certificate-{ADDRESS}", build).ensure()


@dataclass(frozen=True)
class Storage:
    """docker-registry's folder. Linking cached layers into it takes no time, where a push would copy them."""

    root: Path

    def publish(self, name, image):
        repository, _, tag = name.partition(":")
        folder = self.root / "docker/registry/v2/repositories" / repository
        config = self._store(f"{OCI}.config.v1+json", image.config)
        layers = [self._link(layer) for layer in image.layers]
        document = {"schemaVersion": 2, "mediaType": f"{OCI}.manifest.v1+json", "config": config, "layers": layers}
        manifest = self._store(document["mediaType"], json.dumps(document).encode())["digest"]
        links = {f"_layers/{blob['digest'].replace(':', '/')}": blob["digest"] for blob in (config, *layers)}
        links[f"_manifests/revisions/{manifest.replace(':', '/')}"] = manifest
        links[f"_manifests/tags/{tag or 'latest'}/current"] = manifest
        for path, digest in links.items():
            (folder / path).mkdir(parents=True, exist_ok=True)
            (folder / path / "link").write_text(digest)

    def _store(self, media_type, content):
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        self._blob(digest).write_bytes(content)
        return {"mediaType": media_type, "digest": digest, "size": len(content)}

    def _link(self, layer):
        if not (blob := self._blob(layer.digest)).exists():
            blob.symlink_to(layer.path)
        return {"mediaType": f"{OCI}.layer.v1.tar", "digest": layer.digest, "size": layer.path.stat().st_size}

    def _blob(self, digest):
        hexadecimal = digest.removeprefix("sha256:")
        folder = self.root / "docker/registry/v2/blobs/sha256" / hexadecimal[:2] / hexadecimal
        folder.mkdir(parents=True, exist_ok=True)
        return folder / "data"
