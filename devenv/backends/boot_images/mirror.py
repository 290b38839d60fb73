"""A suite on a Debian mirror. Its packages are checked against Debian's signature, and unpacked without scripts."""

import hashlib
import io
import lzma
import re
from collections import deque
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path

from debian.deb822 import Packages, Release
from debian.debfile import DebFile
from packageurl.contrib import purl2url
from pysequoia import Cert, verify

from devenv.backends import commands, network
from devenv.backends.downloads import shown
from devenv.engine import scope
from devenv.errors import DevenvError
from devenv.resources import PINS

SETTING = "DEVENV_DEBIAN_MIRROR"
KEYS = PINS / "debian-keys.asc"
INDEX = "main/binary-amd64/Packages.xz"
ADVICE = f"Try again, or set {SETTING} to a mirror that passes Debian's files on unchanged."


class Suite:
    """The signature covers the release file, which has the index's checksum, which has each package's."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._mirror, self._proxy = _mirror()
        (checksum,) = (entry["sha256"] for entry in self._release()["SHA256"] if entry["name"] == INDEX)
        (index,) = self._fetch({f"dists/{name}/{INDEX}": checksum})
        # Parsing all of the 60,000 entries would take longer than the downloads.
        entries = lzma.decompress(index).decode().strip().split("\n\n")
        self._entries = {entry.partition("\n")[0].removeprefix("Package: "): entry for entry in entries}

    def with_dependencies(self, names: Iterable[str]) -> set[str]:
        """A suite is consistent in itself, so versions play no part. Of several alternatives, the first is taken."""
        chosen: set[str] = set()
        wanted, choices = deque(names), deque[list[str]]()
        while wanted or choices:
            if not wanted:  # Choices come last, since another package may have settled them by then.
                candidates = [real for name in choices.popleft() for real in self._providing(name)]
                wanted += [] if chosen.intersection(candidates) else candidates[:1]
            elif (name := wanted.popleft()) not in chosen:
                chosen.add(name)
                relations = self._entry(name).relations
                for alternatives in (one for field in ("pre-depends", "depends") for one in relations[field] or ()):
                    first, *others = options = [one["name"] for one in alternatives]
                    if others or first not in self._entries:
                        choices.append(options)
                    else:
                        wanted.append(first)
        return chosen

    def unpack(self, names: Iterable[str], tree: Path) -> None:
        entries = [self._entry(name) for name in sorted(names)]
        scope.activity(f"downloading {sum(int(entry['Size']) for entry in entries) / 1e6:.0f} MB from Debian")
        for package in self._fetch({entry["Filename"]: entry["SHA256"] for entry in entries}):
            scope.checkpoint()
            with DebFile(fileobj=io.BytesIO(package)) as deb:
                files = deb.data.tgz()
                files.extraction_filter = lambda member, _: member  # Debian has signed it, absolute links and all.
                files.extractall(tree)

    def _entry(self, name: str) -> Packages:
        if name not in self._entries:
            raise DevenvError(f"Debian {self._name} has no package {name}")
        return Packages(self._entries[name])

    def _providing(self, name: str) -> list[str]:
        return [name] * (name in self._entries) + self._providers.get(name, [])

    @cached_property
    def _providers(self) -> dict[str, list[str]]:
        providers: dict[str, list[str]] = {}
        for name, entry in self._entries.items():
            for provided in re.findall(r"(?:^|, )([^ ,]+)", entry.partition("\nProvides: ")[2].partition("\n")[0]):
                providers.setdefault(provided, []).append(name)
        return providers

    def _release(self) -> Release:
        (signed,), keys = self._fetch({f"dists/{self._name}/InRelease": None}), Cert.split_file(str(KEYS))
        problem = f"the release file of {self._name} on {shown(self._mirror)}"
        try:
            release = Release(verify(signed, lambda _: keys).bytes)
        except RuntimeError:
            raise DevenvError(f"{problem} does not bear Debian's signature", hint=ADVICE) from None
        if release["Codename"] != self._name:
            raise DevenvError(f"{problem} is that of {release['Codename']}", hint=ADVICE)
        return release

    def _fetch(self, checksums: Mapping[str, str | None]) -> list[bytes]:
        """The files at these paths. They share connections, since most are small."""

        def get(path: str) -> bytes:
            if (response := client.get(f"{self._mirror}/{path}")).is_error:
                raise network.refusal(response)
            if checksums[path] not in (None, hashlib.sha256(response.content).hexdigest()):
                raise DevenvError(f"{path} on {shown(self._mirror)} is not what Debian has signed", hint=ADVICE)
            return response.content

        def persistently(path: str) -> bytes:
            return network.persistently(partial(get, path), f"cannot download {shown(self._mirror)}/{path}")

        with commands.adding(self._proxy | commands.environment()), network.client() as client:
            return scope.in_parallel(persistently, checksums, 4)


def _mirror() -> tuple[str, dict[str, str]]:
    """The user's mirror, else that of this machine's apt, else Debian's default; and apt's proxy as variables."""
    mirrors, proxy = [commands.environment().get(SETTING, "")], {}
    if commands.find_program("apt-get") and commands.find_program("apt-config"):
        in_use = commands.run(["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"])
        mirrors += re.findall(r"^https?://\S+", in_use, re.MULTILINE)
        options = re.findall(r'(?m)^Acquire::(https?)::Proxy "(http.+)";', commands.run(["apt-config", "dump"]))
        proxy = {f"{scheme}_proxy": url for scheme, url in options}
    mirrors.append(purl2url.get_download_url("pkg:deb/debian/apt@0?arch=all").partition("/pool/")[0])
    return next(filter(None, mirrors)).rstrip("/"), proxy
