"""Opening a lab: from the user's settings, or from those that its ledger keeps."""

import os
from pathlib import Path

from devenv import config
from devenv.backends import boot_images, machine
from devenv.config import Settings
from devenv.engine.ledger import Ledger
from devenv.errors import DevenvError, HostError
from devenv.model.lab import Agent, Lab
from devenv.phases.site import Site
from devenv.phases.target import Target


def resolve(target: Target, ledger: Ledger) -> config.Resolved:
    remembered = ledger.fact("remembered", {})
    return config.load(config.Request(target.lab, target.config_file, target.flags, remembered, os.environ, Path.cwd()))


def open_site(settings: Settings, ledger: Ledger, *, online: bool = False) -> Site:
    lab = Lab(settings, _agent(settings), settings.libvirt_domain_type or ("qemu" if machine.why_no_kvm() else "kvm"))
    if settings.bootstrap_cluster == "embedded":
        from devenv.phases.embedded.site import EmbeddedSite

        return EmbeddedSite(lab, ledger, online=online)
    from devenv.phases.host.site import HostSite

    return HostSite(lab, ledger, online=online)


def stored_site(ledger: Ledger, *, online: bool = False) -> Site | None:
    saved = ledger.fact("settings")
    return None if saved is None else open_site(config.restore(saved, os.environ), ledger, online=online)


def existing_site(target: Target, *, online: bool = False) -> Site:
    """A lab that `up` has made, though it may be stopped or taken down since."""
    if (site := stored_site(Ledger.read(target.state_folder), online=online)) is None:
        raise DevenvError(
            f"there is no lab named {target.lab}", hint="`devenv up` makes it; `devenv list` shows the others."
        )
    return site


def is_up(ledger: Ledger) -> bool:
    """From the first change that `up` makes until `down` has finished."""
    return ledger.fact("remembered") is not None


def _agent(settings: Settings) -> Agent:
    if settings.use_local_ipa:
        return "upstream"
    return settings.devenv_agent or ("small" if boot_images.can_build() else "upstream")


def require_buildable(site: Site) -> None:
    if site.lab.boots_agents and site.lab.agent == "small" and not boot_images.can_build():
        raise HostError(
            "the small agent can only be built on Debian or Ubuntu, on x86_64", hint="Set DEVENV_AGENT=upstream."
        )
