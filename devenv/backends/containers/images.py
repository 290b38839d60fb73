"""An engine's images: pulled, built, tagged and pushed."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from devenv.backends.commands import run
from devenv.backends.containers.engine import REQUEST_TIMEOUT, Engine
from devenv.engine import scope
from devenv.errors import DevenvError, UsageError

LOOPBACK_REGISTRY = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?/")
NEEDS_BUILDKIT = re.compile(rb"--mount=|<<")


def split_reference(reference: str) -> tuple[str, str]:
    """Split into the repository and the digest or tag. Without a tag, the API would act on every tag."""
    name, _, digest = reference.partition("@")
    repository, colon, tag = name.rpartition(":")
    if not colon or "/" in tag:
        repository, tag = name, "latest"
    return repository, digest or tag


@dataclass(frozen=True)
class Images:
    engine: Engine

    def id(self, reference: str) -> str | None:
        """The image's id, or None if this engine does not have the image."""
        found = self.engine.inspect("image", reference)
        return found["Id"] if found else None

    def pull(self, reference: str, *, platform: str | None = None) -> None:
        repository, tag = split_reference(reference)
        self._transfer("pull", reference, "create", {"fromImage": repository, "tag": tag, "platform": platform})

    def tag(self, source: str, target: str) -> None:
        with self.engine.attempt(f"tag {source} as {target}"):
            self.engine.api.tag(source, *split_reference(target), force=True)

    def push(self, reference: str) -> str:
        """Return the digest that the registry now has. Only a registry on loopback may speak plain HTTP."""
        repository, tag = split_reference(reference)
        # Docker makes this exception by itself, and podman when asked.
        options = {"tag": tag, "tlsVerify": "false" if LOOPBACK_REGISTRY.match(reference) else None}
        last_status = self._transfer("push", reference, f"{quote(repository, safe='/:')}/push", options)
        if digest := re.search(r"sha256:[0-9a-f]{64}", last_status):
            return digest.group()
        raise DevenvError(f"{self.engine.runtime} did not confirm the push of {reference}: {last_status}")

    def build(self, folder: Path, reference: str, *, arguments: Mapping[str, str] | None = None) -> None:
        """Build the folder's own Dockerfile. It takes the command line: the API's builder lacks `RUN --mount`."""
        if not (folder / "Dockerfile").is_file():
            raise UsageError(f"cannot build {reference}: {folder} has no Dockerfile")
        scope.activity(f"building {folder}")
        # Named without a value, an argument comes from the environment, and so stays out of the process list.
        options = [f"--tag={reference}", *(f"--build-arg={name}" for name in arguments or {})]
        env = dict(arguments or {})
        # Docker before 23 must be asked for BuildKit. A later one that lacks buildx can still build the rest.
        if NEEDS_BUILDKIT.search((folder / "Dockerfile").read_bytes()):
            env["DOCKER_BUILDKIT"] = "1"
        run([*self.engine.cli, "build", "--force-rm", *options, "."], cwd=folder, env=env, timeout=3600)

    def untag(self, reference: str) -> None:
        """Remove the reference, and the image too if it has no other name."""
        if self.id(reference):
            with self.engine.attempt(f"remove the image {reference}"):
                self.engine.api.remove_image(reference)

    def _transfer(self, verb: str, reference: str, endpoint: str, options: Mapping[str, str | None]) -> str:
        """Report the progress of a pull or push, and return its last status."""
        layers: dict[str, tuple[int, int]] = {}
        status = ""
        scope.activity(f"{verb}ing {reference}")
        with self.engine.attempt(f"{verb} {reference}"):
            for message in self._messages(reference, endpoint, options):
                scope.checkpoint()
                if failure := message.get("error"):
                    raise DevenvError(f"{self.engine.runtime} could not {verb} {reference}: {failure}")
                status = message.get("status", status)
                detail = message.get("progressDetail") or {}
                if status in ("Downloading", "Pushing") and detail.get("total", 0) > 0:
                    layers[message["id"]] = (min(detail.get("current", 0), detail["total"]), detail["total"])
                    done, total = map(sum, zip(*layers.values(), strict=True))
                    scope.transfer(reference, done, total)
        if total := sum(size for _, size in layers.values()):
            scope.transfer(reference, total, total)
        return status

    def _messages(self, reference: str, endpoint: str, options: Mapping[str, str | None]) -> Iterator[dict[str, Any]]:
        """Stream the engine's messages. The SDK's own pull and push have no deadline, and lack podman's option."""
        from docker import auth

        api = self.engine.api
        registry, _ = auth.resolve_repository_name(split_reference(reference)[0])
        headers = {"X-Registry-Auth": auth.get_config_header(api, registry) or auth.encode_header({})}
        url = f"{api.base_url}/v{api.api_version}/images/{endpoint}"
        with api.post(url, params=options, headers=headers, stream=True, timeout=REQUEST_TIMEOUT) as response:
            if response.ok:
                yield from (json.loads(line) for line in response.iter_lines() if line)
            else:
                yield {"error": _reason(response.text)}


def _reason(body: str) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError):
        return body.strip()
