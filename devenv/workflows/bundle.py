"""One archive with what a bug report needs, and without passwords, keys or tokens."""

import base64
import io
import platform
import re
import tarfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import metadata
from pathlib import Path

from devenv.backends.files import SECRET, as_json, as_yaml
from devenv.backends.packages import distribution
from devenv.core import Assembly, facts
from devenv.engine.atomic import write_atomically
from devenv.errors import DevenvError
from devenv.model.controllers_manifest import CRD, stored_kind
from devenv.workflows import env, logs, status

MOST_LINES_PER_LOG = 20_000
REDACTED = "<redacted>"
SECRET_NAME = re.compile("PASSWORD|TOKEN|SECRET")
SECRET_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----"
    r"|(?<=agent_token=)[\w-]+|(?<=ipa-agent-token=)[\w-]+|(?<=Bearer )[\w.-]+|(?<=://)[^/\s:@]+:[^/\s@]+(?=@)",
    re.DOTALL,
)
KINDS_WORTH_KEEPING = [("v1", "Event"), ("v1", "Pod"), ("apps/v1", "Deployment")]


def write(assembly: Assembly, path: Path) -> None:
    """A part that cannot be had is replaced by the reason, since a broken lab is what a bundle is for."""
    secrets, content = _secrets(assembly), io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz", compresslevel=3) as archive:
        for name, collect in _parts(assembly):
            try:
                text = collect()
            except (DevenvError, OSError) as error:
                text = f"not collected: {error}\n"
            data = redact(text, secrets).encode()
            entry = tarfile.TarInfo(f"devenv-{assembly.lab.name}/{name}")
            entry.size, entry.mtime = len(data), int(time.time())
            archive.addfile(entry, io.BytesIO(data))
    write_atomically(path, content.getvalue(), SECRET)


def redact(text: str, secrets: set[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, REDACTED)
    return SECRET_SHAPES.sub(REDACTED, text)


def _secrets(assembly: Assembly) -> set[str]:
    """As they are, as JSON and YAML escape them, and as Kubernetes encodes them. `password` is no secret."""
    plain = {assembly.credentials.password, *(node.bmc.password for node in assembly.lab.nodes)} - {"password"}
    plain |= {token} if (token := assembly.settings.variables.get("GITHUB_TOKEN", "").strip()) else set()
    spellings = (str, lambda text: as_json(text).strip()[1:-1], lambda text: base64.b64encode(text.encode()).decode())
    return {spell(secret) for secret in plain for spell in spellings}


def _parts(assembly: Assembly) -> Iterator[tuple[str, Callable[[], str]]]:
    yield "settings.json", partial(_settings, assembly)
    yield "versions.json", partial(_versions, assembly)
    yield "status.json", lambda: as_json(status.document(assembly))
    yield "steps.json", (assembly.layout.logs / "steps.json").read_text
    yield "ironic-nodes.json", lambda: as_json(assembly.ironic.nodes(["properties", "driver", "maintenance_reason"]))
    yield "kubernetes.yaml", partial(_kubernetes_objects, assembly)
    for name in assembly.provider.logs():
        yield f"logs/{name}.log", partial(logs.read, assembly, name, MOST_LINES_PER_LOG)


def _settings(assembly: Assembly) -> str:
    variables = env.variables(assembly)
    return as_json({name: REDACTED if SECRET_NAME.search(name) else value for name, value in variables.items()})


def _versions(assembly: Assembly) -> str:
    system = {"system": distribution().title, "kernel": platform.release(), "python": platform.python_version()}
    libraries = dict(sorted((library.name, library.version) for library in metadata.distributions()))
    return as_json(system | {"resolved": assembly.ledger.get(facts.VERSIONS), "libraries": libraries})


def _kubernetes_objects(assembly: Assembly) -> str:
    """Every custom resource, and no Secret."""
    kubernetes, kinds = assembly.kubernetes, list(KINDS_WORTH_KEEPING)
    kinds += map(stored_kind, kubernetes.items("apiextensions.k8s.io/v1", CRD))
    items = [item for kind in kinds for item in kubernetes.items(*kind)]
    for item in items:
        item["metadata"].pop("managedFields", None)
    return as_yaml(*items)
