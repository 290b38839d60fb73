"""The lab as `up` left it, with what the user now says about the workload."""

import os
from pathlib import Path

from devenv import config
from devenv.config import catalog
from devenv.config.areas.images import NodeImageSettings
from devenv.config.areas.workload import WorkloadSettings
from devenv.config.features import WORKLOAD
from devenv.engine.ledger import Ledger
from devenv.engine.waiting import NotYetError
from devenv.errors import DevenvError
from devenv.phases import sites
from devenv.phases.credentials import ssh_keys
from devenv.phases.proxies import adopt_proxies
from devenv.phases.site import Site
from devenv.phases.target import Target

OF_THE_WORKLOAD = {
    *(name.upper() for area in (WorkloadSettings, NodeImageSettings) for name in area.model_fields),
    *(name for name, setting in catalog.SETTINGS.items() if setting.declared.feature is WORKLOAD),
    *("SSH_KEY", "SSH_PUB_KEY", "CAPI_VERSION", "CAPM3_VERSION"),
}


def running_site(target: Target, *, as_wished: bool) -> Site:
    site = sites.existing_site(target)
    if as_wished:
        site = site_as_wished(target, site.ledger)
    try:
        if not sites.is_up(site.ledger):
            raise NotYetError("it has been taken down")
        site.kubernetes.is_ready()
    except NotYetError as error:
        raise DevenvError(f"lab {target.lab} is not running: {error.message}", hint="Run `devenv up`.") from error
    return site


def site_as_wished(target: Target, ledger: Ledger) -> Site:
    """A lab that is up keeps its shape, whatever the config file has come to say of that."""
    if not sites.is_up(ledger):
        return sites.open_site(sites.resolve(target, ledger).settings, ledger)
    stored: dict[str, str] = ledger.fact("settings")
    now = config.load(config.Request(target.lab, target.config_file, {}, stored, os.environ, Path.cwd()))
    wishes = {name: text for name, text in now.saved.items() if name in OF_THE_WORKLOAD}
    site = sites.open_site(config.restore(stored | wishes, {**os.environ, **now.settings.proxies}), ledger)
    adopt_proxies(site.lab)
    return site


def key_warnings(site: Site) -> list[str]:
    if ssh_keys(site.settings) or site.settings.nodes_platform == "fake":
        return []
    return [f"nobody will be able to log in, since there is no key in {site.settings.ssh_pub_key}; see SSH_PUB_KEY"]
