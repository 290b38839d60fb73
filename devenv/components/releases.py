"""What upstream has published, as far as a server or a folder with GitHub's layout shows it.

No listing and no API is used, so that a mirror will do, and no rate limit applies.
"""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from devenv.backends.downloads import NotPublishedError, download, exists, shown
from devenv.config import Settings, trains
from devenv.config.trains import MAIN, Pins, Series
from devenv.engine import scope
from devenv.errors import DevenvError, UsageError
from devenv.model.controllers import BMO, CAPI, CAPM3, IPAM, IRSO

ASSETS = {one.project: one.asset for one in (CAPM3, IPAM, CAPI, BMO, IRSO)}
MODULES = {
    "bmo": r"github\.com/metal3-io/baremetal-operator/apis",
    "ipam": r"github\.com/metal3-io/ip-address-manager/api",
    "capi": r"sigs\.k8s\.io/cluster-api(?:/api)?",
}
APIS = "v1beta1", "v1beta2"
PATCHES_AT_ONCE = 8  # Upstream has skipped single patches.
PREVIEWS = [f"0-{kind}.{number}" for kind in ("rc", "beta", "alpha") for number in (2, 1, 0)]
CERT_MANAGER_DEFAULT = "cmd/clusterctl/client/config/cert_manager_client.go"


def order(version: str) -> tuple[object, ...]:
    """A preview comes before its release."""
    numbers, _, preview = version.removeprefix("v").partition("-")
    return *map(int, numbers.split(".")), not preview, preview


def companions_in(go_mod: str) -> dict[str, str]:
    """The releases of the projects whose APIs a CAPM3 is built with. A commit that no tag names counts as `main`."""
    found = {}
    for project, module in MODULES.items():
        required = re.findall(rf"^\s*(?:require\s+)?{module}\s+(v\d+\.\d+\.\d+\S*)\s*(?://.*)?$", go_mod, re.MULTILINE)
        replaced = re.findall(rf"{module}\s[^\n]*=>\s*{module}\s+(v\d+\.\d+\.\d+\S*)", go_mod)
        for version in (replaced or required)[:1]:
            if re.search(r"\d{14}-[0-9a-f]{12}$", version):
                found[project] = MAIN
            elif (trains.series_of(version) or (0, 0))[1] >= trains.OLDEST[1]:
                found[project] = version
    return found


def contracts_in(metadata: str) -> dict[Series, str]:
    """The series that a provider's metadata.yaml lists."""
    try:
        return {
            (int(one["major"]), int(one["minor"])): one["contract"] for one in yaml.safe_load(metadata)["releaseSeries"]
        }
    except (yaml.YAMLError, KeyError, TypeError, ValueError):
        return {}


@dataclass(frozen=True)
class Releases:
    settings: Settings

    def found(self, name: str) -> Pins:
        """A train that devenv does not pin. Whatever its CAPM3 does not name is that of the newest pinned train."""
        series, asked = trains.series_of(name), self.settings.capm3release
        assert series
        is_named = asked and trains.series_of(asked) == series and not asked.endswith(".99")
        if not (tag := asked if is_named else self.newest("capm3", series)):
            raise UsageError(
                f"CAPM3 has no release of the series {name} at {shown(self._repository('capm3'))}",
                hint=f"Use {trains.newest()}, or CAPM3RELEASEBRANCH=main for what is not released yet.",
            )
        metadata = self._text(f"{self._repository('capm3')}/releases/download/{tag}/metadata.yaml")
        if (contract := contracts_in(metadata).get(series)) is None:
            raise DevenvError(f"the metadata.yaml of CAPM3 {tag} does not list its series")
        own = {"series": "v{}.{}".format(*series), "capm3_api": contract if contract in APIS else APIS[-1]}
        return self._around(trains.usual(name), tag) | own | {"untested": "true"}

    def updated(self, train: Pins) -> Pins:
        """With the newest patch of each project."""
        pins = dict(train)
        if series := trains.series_of(train["capm3"]):
            tag = self.newest("capm3", series, train["capm3"])
            pins = self._around(train, tag) if tag and tag != train["capm3"] else pins
        for project in ASSETS.keys() - {"capm3"}:
            # A go.mod may name an older patch than the train has.
            tags = [
                one
                for one in (pins[project], train[project])
                if trains.series_of(one) == trains.series_of(pins[project])
            ]
            if series := trains.series_of(pins[project]):
                pins[project] = self.newest(project, series, max(tags, key=order)) or pins[project]
        return pins | self._of_cluster_api(pins["capi"])

    def newest(self, project: str, series: Series, known: str | None = None) -> str | None:
        """The last patch whose files can be had, or else the last preview. `known` is one that exists."""

        def published(patches: list[str]) -> list[str]:
            tags = ["v{}.{}.{}".format(*series, patch) for patch in patches]
            answers = scope.in_parallel(lambda tag: exists(self.asset_url(project, tag)), tags)
            return [tag for tag, answer in zip(tags, answers, strict=True) if answer]

        newest = known if known and "-" not in known else None
        first = int(newest.split(".")[2]) + 1 if newest else 0
        # A server that has every file must not keep us asking.
        while first < 100 and (found := published([*map(str, range(first, first + PATCHES_AT_ONCE))])):
            newest, first = found[-1], first + PATCHES_AT_ONCE
        return newest or next(iter(published(PREVIEWS)), known)

    def asset_url(self, project: str, tag: str) -> str:
        return f"{self._repository(project)}/releases/download/{tag}/{ASSETS[project]}"

    def _around(self, train: Pins, capm3: str) -> dict[str, str]:
        companions = companions_in(self._text(f"{self._repository('capm3')}/raw/{capm3}/go.mod"))
        if missing := sorted(MODULES.keys() - companions.keys()):
            raise DevenvError(f"the go.mod of CAPM3 {capm3} names no release of {' or '.join(missing)}")
        return {**train, "capm3": capm3, **companions, **self._of_cluster_api(companions["capi"])}

    def _of_cluster_api(self, tag: str) -> dict[str, str]:
        """What its files say of cert-manager and Kubernetes. A mirror need not have them."""
        raw = f"{self._repository('capi')}/raw"
        source, changes = (
            self._optional(url) for url in (f"{raw}/{tag}/{CERT_MANAGER_DEFAULT}", f"{raw}/{MAIN}/CHANGELOG/{tag}.md")
        )
        found = {}
        if match := re.search(r'CertManagerDefaultVersion\s*=\s*"(v[\d.]+)"', source):
            found["cert_manager"] = match[1]
        if match := re.search(r"Workload Cluster: (v\d+\.\d+)\.x -> (v\d+\.\d+)\.x", changes):
            found["supported"] = f"{match[1]}-{match[2]}"
        return found

    def _repository(self, project: str) -> str:
        return f"{self.settings.devenv_releases_url.rstrip('/')}/{getattr(self.settings, f'{project}_base_url')}"

    def _optional(self, url: str) -> str:
        return self._text(url) if exists(url) else ""

    def _text(self, url: str) -> str:
        with tempfile.TemporaryDirectory(prefix="devenv-release-") as folder:
            try:
                download(url, file := Path(folder, "file"))
            except NotPublishedError as error:
                error.hint = "A mirror needs that file too; see docs/releases.md."
                raise
            return file.read_text(errors="replace")
