"""A snapshot's manifest. It may come from a file of any origin, so every name in it is checked."""

import hashlib
import json
import re
import uuid
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, Field, StringConstraints, model_validator

from devenv.errors import UsageError

FORMAT = 1
CHUNK_BYTES = 4 * 2**20
NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)
# What `reset` returns to: the lab as `up` made it or, failing that, nothing. A user's name cannot begin with a dot.
BASELINE, BLANK = ".baseline", ".blank"


class DamagedSnapshotError(UsageError):
    def __init__(self, snapshot: object, reason: object) -> None:
        super().__init__(f"the snapshot {snapshot} is damaged: {reason}", hint="Nothing was changed.")


def _stays_inside(path: str) -> str:
    if "\0" in path or {"", ".", ".."} & set(path.split("/")):
        raise ValueError(f"{path!r} leads outside the lab")
    return path


Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
LayerName = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}\.qcow2$")]
InnerPath = Annotated[str, AfterValidator(_stays_inside)]


class StoredFile(BaseModel):
    size: int = Field(ge=0)
    mode: int = Field(ge=0, le=0o777)
    chunks: dict[Annotated[int, Field(ge=0)], Digest]  # By their number. The others hold only zeros.


class Tree(BaseModel):
    """Files below one folder. A link's target is given from that folder too."""

    files: dict[InnerPath, StoredFile] = {}
    links: dict[InnerPath, InnerPath] = {}

    @model_validator(mode="after")
    def _has_nothing_behind_a_link(self) -> Self:
        for path in [*self.files, *self.links] if self.links else ():
            if any(str(parent) in self.links for parent in PurePosixPath(path).parents):
                raise ValueError(f"{path!r} lies behind a link")
        return self


class Vm(BaseModel):
    definition: str  # libvirt's XML, with what the BMC has changed in it.
    running: str = ""  # The XML of the running domain, if its memory was saved.
    layer: LayerName  # The topmost layer of its root disk.


class Snapshot(BaseModel):
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    saved_at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    seed: str  # What the nodes' UUIDs and MAC addresses derive from.
    label: str  # What marks the lab's objects in Kubernetes.
    working_dir: str = ""
    settings: dict[str, str] = {}
    facts: dict[str, Any] = {}
    kubernetes: str = ""  # The API server's version.
    stored_versions: dict[str, list[str]] = {}  # By the name of the CRD.
    ironic_schema: str = ""
    working_folder: Tree = Tree()
    sandbox: Tree = Tree()
    vms: dict[str, Vm] = {}  # By the name of the domain.
    layers: dict[LayerName, Digest] = {}

    @property
    def chunks(self) -> set[str]:
        files = *self.working_folder.files.values(), *self.sandbox.files.values()
        return {digest for file in files for digest in file.chunks.values()}

    def dumps(self) -> bytes:
        content = self.model_dump(mode="json")
        return json.dumps({"format": FORMAT, "sha256": _digest(content), "snapshot": content}).encode()

    @classmethod
    def loads(cls, text: bytes, name: object) -> Self:
        try:
            document = json.loads(text)
            if document["format"] > FORMAT:
                raise UsageError(
                    f"the snapshot {name} has format {document['format']}, and this devenv reads up to {FORMAT}",
                    hint="Nothing was changed. Use the newer devenv that saved it.",
                )
            if _digest(document["snapshot"]) != document["sha256"]:
                raise ValueError("its manifest does not match its checksum")
            return cls.model_validate(document["snapshot"])
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedSnapshotError(name, error) from error


def require_valid(name: str) -> None:
    if not NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot name a snapshot",
            hint="Use up to 64 letters, digits, '.', '-' and '_', and begin with a letter or digit.",
        )


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
