"""Release trains as data: those that devenv pins, and the one that a lab has recorded."""

import contextlib
import functools
import json
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from devenv.resources import PINS

MAIN = "main"
SAVED_AS = "train"
OLDEST = 1, 11
# In a train's pins, these begin the keys of the versions that CAPM3's checkout names.
OF_THE_CHECKOUT = "checkout."
# Any of these asks for the train of its series, unless an earlier one does.
ASKING = "CAPM3RELEASE", "CAPM3BRANCH", "CAPIRELEASE", "CAPI_RELEASE_PREFIX", "IPAMRELEASE", "BMORELEASE", "BMOBRANCH"

# A train's entry in trains.toml, with its `name`, and with what `asked` for it. One that is `untested` was not pinned
# but found, and may have its own `supported` Kubernetes. An `unrecorded` one does not follow CAPM3's checkout.
Pins = Mapping[str, str]
Series = tuple[int, int]


@functools.cache
def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((PINS / f"{name}.toml").read_text())


def pins() -> dict[str, dict[str, str]]:
    return _read("trains")


def series_of(text: str | None) -> Series | None:
    """Of a version or a release branch."""
    match = re.match(r"(?:v|release-)(\d+)\.(\d+)(?![\w-])", text or "")
    return (int(match[1]), int(match[2])) if match else None


def name_of(series: Series) -> str:
    """BMO's series 0.N goes with the others' 1.N."""
    return f"release-{series[0] or 1}.{series[1]}"


def newest() -> str:
    return name_of(max(filter(None, map(series_of, pins()))))


def asked_for(values: Mapping[str, Any]) -> str:
    """The train that the user's settings name or imply, if they do."""
    if "CAPM3RELEASEBRANCH" in values:
        return str(values["CAPM3RELEASEBRANCH"])
    for name in ASKING:
        if series := series_of(values.get(name)):
            is_published = name == "CAPM3RELEASE" and series >= OLDEST and not values[name].endswith(".99")
            if name_of(series) in pins() or is_published:
                return name_of(series)
    return ""


def usual(asked: str) -> Pins:
    """For a train that is not pinned, the newest stands in until it has been found."""
    name = asked or newest()
    return pins().get(name, pins()[newest()]) | {"name": name, "asked": asked}


def kept(saved: Mapping[str, str], values: Mapping[str, Any]) -> Pins | None:
    """The train among a lab's `saved` settings, whose `values` are those that can be read."""
    with contextlib.suppress(KeyError, ValueError, TypeError, AttributeError):
        found = json.loads(saved[SAVED_AS])
        if all(re.fullmatch(r"[\w.+-]*", text) for text in found.values()):  # A snapshot may come from anybody.
            return {**usual(found["name"]), **found}
    if "flagged" not in saved:  # These are not the settings of a lab.
        return None
    name = values.get("CAPM3RELEASEBRANCH", "release-1.13")
    own = {"asked": asked_for(values), "unrecorded": "true", "kubernetes": "v1.34.9" if "1.11" in name else "v1.36.2"}
    return {**usual(name), **_read("trains-unrecorded").get(name, {}), **own}


def pinned(train: Pins, key: str) -> str:
    return train.get(OF_THE_CHECKOUT + key) or train[key]


def supported_kubernetes(train: Pins, capi: str) -> tuple[Series, Series] | None:
    """For workload clusters of that release of Cluster API. It is None if nobody has said."""
    series = series_of(capi)
    text = _read("kubernetes")["supported"].get("v{}.{}".format(*series)) if series else None
    if not text and series == series_of(train["capi"]):
        text = train.get("supported")
    first, last = map(series_of, (text or "-").split("-"))
    return (first, last) if first and last else None


def usual_kubernetes(train: Pins, capi: str) -> str:
    """The train's own, unless the lab has another Cluster API, which cannot run that."""
    supported, version = supported_kubernetes(train, capi), train["kubernetes"]
    if not supported or supported[0] <= (series_of(version) or supported[0]) <= supported[1]:
        return version
    return pins().get(name_of(series_of(capi) or OLDEST), train)["kubernetes"]


def node_images() -> dict[str, str]:
    """The folder of each, by its name."""
    return dict(_read("kubernetes")["node_images"])


def former_location(version: str) -> str:
    return str(_read("kubernetes")["former"]["node_images"].format(version=version))
