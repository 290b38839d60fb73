"""Loading a lab: as the user's settings describe it now, or as its ledger keeps it."""

from collections.abc import Mapping

from devenv import config
from devenv.core import Assembly, facts
from devenv.errors import DevenvError
from devenv.labs import factory
from devenv.workflows.target import Target


def resolve(target: Target, remembered: Mapping[str, str]) -> config.Resolved:
    said = target.lab, target.config_file, target.flags, remembered, target.environ
    return config.load(config.Request(*said, flags_place=target.flags_place))


def wanted(target: Target, *, online: bool = False, may_destroy: bool = False) -> tuple[Assembly, config.Resolved]:
    ledger = facts.read_ledger(target.state_folder)
    resolved = resolve(target, ledger.get(facts.REMEMBERED))
    return factory.assemble(resolved.settings, ledger, online=online, may_destroy=may_destroy), resolved


def stored(target: Target, *, online: bool = False) -> Assembly | None:
    ledger = facts.read_ledger(target.state_folder)
    if not (saved := ledger.get(facts.SETTINGS)):
        return None
    # `restore` takes a value that it cannot read for the default, which would make this another kind of lab.
    factory.require_known(saved.get("BOOTSTRAP_CLUSTER", "embedded").lower())
    return factory.assemble(config.restore(saved, target.environ), ledger, online=online)


def existing(target: Target, *, online: bool = False) -> Assembly:
    """A lab that `up` has made, though it may be stopped or taken down since."""
    if (assembly := stored(target, online=online)) is None:
        raise DevenvError(
            f"there is no lab named {target.lab}", hint="`devenv up` makes it; `devenv list` shows the others."
        )
    return assembly
