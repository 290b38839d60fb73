"""Loading a lab: as the user's settings describe it now, or as its ledger keeps it."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from devenv import config
from devenv.config.loading import given_now, train_in
from devenv.config.stored import OF_THE_WORKLOAD, TIME_LIMIT, reopen
from devenv.core import Assembly, facts
from devenv.engine import Ledger
from devenv.errors import DevenvError
from devenv.labs import factory
from devenv.workflows.target import Target


def _request(target: Target, remembered: Mapping[str, str]) -> config.Request:
    said = target.lab, target.config_file, target.flags, remembered, target.environ
    return config.Request(*said, flags_place=target.flags_place)


def resolve(target: Target, remembered: Mapping[str, str]) -> config.Resolved:
    """`remembered` may hold a train too, which then is the lab's whatever the user says now."""
    train = train_in(remembered)
    return config.load(replace(_request(target, remembered), choose_train=(lambda _: (train, [])) if train else None))


def given(target: Target, name: str) -> dict[str, str]:
    """One setting's text by its name, if the caller gives or empties it now. A mistake in it is an error."""
    try:
        entries, texts, values = given_now(_request(target, {}), TIME_LIMIT)
    except (DevenvError, OSError):
        return {}  # `existing` tells of it.
    if name in entries and entries[name].text and name not in values:
        resolve(target, {})
    if name in values:
        return {name: texts[name]}
    return {name: ""} if target.environ.get(name) == "" else {}


def wanted(
    target: Target, *, online: bool = False, may_destroy: bool = False, update: bool = False
) -> tuple[Assembly, config.Resolved]:
    """With `update`, the train moves to its newest patches."""
    from devenv.components.train_choice import TrainChoice

    ledger = facts.read_ledger(target.state_folder)
    kept = list(filter(None, [ledger.get(facts.NEXT_TRAIN), train_in(ledger.get(facts.SETTINGS))]))
    request = _request(target, ledger.get(facts.REMEMBERED))
    resolved = config.load(replace(request, choose_train=lambda draft: TrainChoice(draft, kept).choose(update=update)))
    return factory.assemble(resolved.settings, ledger, online=online, may_destroy=may_destroy), resolved


def stored(target: Target, *, online: bool = False, listens: bool = False) -> Assembly | None:
    """With `listens`, each setting that the caller gives now is followed or gets a notice."""
    ledger = facts.read_ledger(target.state_folder)
    if not (saved := ledger.get(facts.SETTINGS)):
        return None
    # `restore` takes a value that it cannot read for the default, which would make this another kind of lab.
    factory.require_known(saved.get("BOOTSTRAP_CLUSTER", "embedded").lower())
    settings = config.restore(saved, target.environ)
    if listens:
        with contextlib.suppress(OSError):  # The current folder may be gone, or not ours to read.
            settings, notices = reopen(settings, saved, _request(target, {}))
            target.reporter.warn(notices)
    return factory.assemble(settings, ledger, online=online)


def as_it_is(target: Target, wanted: Assembly) -> Assembly | None:
    """The lab with the settings of its last `up`, if it is up. It shares its ledger with `wanted`."""
    if not facts.is_up(wanted.ledger):
        return None
    return factory.assemble(config.restore(wanted.ledger.get(facts.SETTINGS), target.environ), wanted.ledger)


def existing(target: Target, *, online: bool = False) -> Assembly:
    """A lab that `up` has made, though it may be stopped or taken down since."""
    if (assembly := stored(target, online=online, listens=True)) is None:
        raise DevenvError(
            f"there is no lab named {target.lab}", hint="`devenv up` makes it; `devenv list` shows the others."
        )
    return assembly


def with_workload_settings(target: Target, assembly: Assembly) -> Assembly:
    """The lab keeps the shape that `up` gave it, and takes only what the user now says about the workload."""
    return factory.assemble(workload_settings(target, assembly.ledger), assembly.ledger)


def workload_settings(target: Target, ledger: Ledger) -> config.Settings:
    saved = ledger.get(facts.SETTINGS)
    now = resolve(target, saved)
    target.reporter.warn(now.notices)
    wishes = {name: text for name, text in now.saved.items() if name in OF_THE_WORKLOAD}
    environ = {**target.environ, **now.settings.proxies}
    return config.restore(saved | wishes, environ)
