"""From the values that the user gave to complete Settings."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from devenv.config import catalog, ironic_image, places
from devenv.config.areas.network import ExtraNetwork, subnet_setting
from devenv.config.features import PLATFORMS, Feature
from devenv.config.servers import ServerEntry
from devenv.config.settings import Names, Settings
from devenv.config.trains import Pins


class _Draft:
    """Works out each setting when it is first asked for, so that defaults may depend on each other in any order."""

    def __init__(self, given_values: Mapping[str, Any], **circumstances: Any) -> None:
        self._given_values = given_values
        vars(self).update(circumstances)

    def __getattr__(self, field: str) -> Any:
        settings, name = cast(Settings, self), field.upper()
        declared = catalog.SETTINGS[name].declared
        if declared.feature and declared.feature.blanks and not declared.feature.in_use(settings):
            value = None
        elif name in self._given_values:
            value = self._given_values[name]
        else:
            value = declared.derive(settings) if declared.derive else declared.default
        setattr(self, field, value)
        return value


def resolve(
    lab: str,
    values: Mapping[str, Any],
    variables: Mapping[str, str],
    account: Mapping[str, str],
    flagged: Names,
    cluster_reason: str,
    servers: tuple[ServerEntry, ...],
    pins: Pins,
) -> Settings:
    """Fill in every default. `account` holds USER, HOME and the XDG variables."""
    needs = tuple(sorted(name for name, feature in asked_for(values).items() if feature.needs_host_lab))
    draft = _Draft(
        values,
        devenv_lab=lab,
        user=places.user(account),
        home=places.home(account),
        **{name.lower(): places.xdg_folder(name, account) for name in places.XDG_DEFAULTS},
        variables=variables,
        given=Names(values),
        flagged=flagged,
        host_lab_needs=needs,
        cluster_reason=cluster_reason or _why_this_cluster(needs, values),
        extra_networks=_extra_networks(values),
        node_overrides=_node_overrides(values),
        ironic_overrides={name: values[name] for name in sorted(values) if ironic_image.OPTION.fullmatch(name)},
        passed_to_ironic={name: values[name] for name in ironic_image.PASSED if name in values},
        servers=servers,
        pins=pins,
    )
    vars(draft)["local_images"] = _local_images(cast(Settings, draft), values)
    return Settings.model_construct(**{field: getattr(draft, field) for field in Settings.model_fields})


def asked_for(values: Mapping[str, Any]) -> dict[str, Feature]:
    """The features that the lab must have, by the setting that says so."""
    features = {}
    for name, value in values.items():
        setting = catalog.find(name)
        if setting and setting.declared.is_switch and setting.declared.feature and value != setting.declared.default:
            features[name] = setting.declared.feature
    if "NODES_PLATFORM" in values:
        features["NODES_PLATFORM"] = PLATFORMS[values["NODES_PLATFORM"]]
    return features


def _why_this_cluster(needs: tuple[str, ...], values: Mapping[str, Any]) -> str:
    if needs:
        return f"{needs[0]} needs a host lab"
    return "metal3-dev-env's default" if values.get("DEVENV_PREFER_HOST_LAB") else "the default"


def _extra_networks(values: Mapping[str, Any]) -> tuple[ExtraNetwork, ...]:
    return tuple(
        ExtraNetwork(name, values.get(subnet_setting(name, 4)), values.get(subnet_setting(name, 6)))
        for name in values.get("EXTRA_NETWORK_NAMES", ())
    )


def _node_overrides(values: Mapping[str, Any]) -> dict[int, dict[str, Any]]:
    overrides: dict[int, dict[str, Any]] = defaultdict(dict)
    for name, value in values.items():
        if match := catalog.NODE_SETTING.fullmatch(name):
            overrides[int(match[1])][match[2].lower()] = value
    return dict(overrides)


def _local_images(s: Settings, values: Mapping[str, Any]) -> dict[str, Path]:
    checkouts = {
        "BARE_METAL_OPERATOR": (s.build_bmo_locally, s.bmopath),
        "CAPM3": (s.build_capm3_locally, s.capm3path),
        "IPAM": (s.build_ipam_locally, s.ipampath),
        "CAPI": (s.build_capi_locally, s.capipath),
        "IRSO": (s.build_irso_locally, s.irsopath),
        "IRONIC": (s.build_ironic_image_locally or s.ironic_from_source, s.ironic_image_path),
    }
    named = {match[1]: value for name, value in values.items() if (match := catalog.LOCAL_IMAGE.fullmatch(name))}
    return {image: checkout for image, (wanted, checkout) in checkouts.items() if wanted} | named
