"""Makes Settings, either from what the user says now or from what a lab saved."""

import contextlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from devenv.config import catalog, places, servers, shell, trains
from devenv.config.checks import mistakes_in
from devenv.config.exporting import without_derived
from devenv.config.notices import notices_for
from devenv.config.resolving import resolve
from devenv.config.settings import Names, Settings
from devenv.config.sources import Entry, Source, gather
from devenv.errors import UsageError

# Keys of `saved` beside the settings' own names.
_FLAGGED, _CLUSTER_REASON, VARIABLE, _SERVERS = "flagged", "cluster reason", "variable ", "servers"
NEVER_SAVED = "GITHUB_TOKEN"


@dataclass(frozen=True)
class Request:
    lab: str
    config_file: Path | None = None
    flags: Mapping[str, str] = field(default_factory=dict)
    remembered: Mapping[str, str] = field(default_factory=dict)  # Earlier flags, and the cluster that the lab is.
    environ: Mapping[str, str] = field(default_factory=dict)
    cwd: Path = field(default_factory=Path.cwd)
    flags_place: str = ""
    # Gives the lab's train and notices on it, from the settings as they are with the train that they ask for.
    choose_train: Callable[[Settings], tuple[trains.Pins, list[str]]] | None = None


@dataclass(frozen=True)
class Resolved:
    settings: Settings
    notices: list[str]
    saved: dict[str, str]  # What `restore` needs. It can hold passwords.


def load(request: Request) -> Resolved:
    """Flags beat the config file, which beats the environment, which beats what is remembered."""
    environ = without_derived(request.environ)
    path = _config_path(request, environ)
    file = shell.evaluate(path, environ, request.cwd) if path else None
    in_file = file.variables if file else {}
    variables = {**environ, **in_file}
    account = _account(environ, variables)

    entries = gather(_upper(request.remembered), environ, file, _upper(request.flags), request.flags_place)
    texts, values, unreadable = _parse(entries, Path(account["HOME"]), request.cwd)
    flagged = Names(name for name in values if entries[name].source in (Source.FLAG, Source.REMEMBERED))
    reason = _cluster_reason(entries.get("BOOTSTRAP_CLUSTER"))
    servers_text, listing = _servers(values)
    with_train = partial(resolve, request.lab, values, variables, account, flagged, reason, listing.entries)
    settings, of_the_train = with_train(trains.usual(trains.asked_for(values))), list[str]()
    if request.choose_train and not unreadable:
        pins, of_the_train = request.choose_train(settings)
        settings = with_train(pins)

    if mistakes := [*unreadable, *_conflicts(settings, values, entries), *listing.problems]:
        count = "a mistake" if len(mistakes) == 1 else f"{len(mistakes)} mistakes"
        raise UsageError(
            "\n  ".join([f"the settings have {count}:", *mistakes]),
            hint="Nothing was changed. docs/settings.md describes every setting.",
        )
    saved = {
        **texts,
        **account,
        **{VARIABLE + name: text for name, text in in_file.items() if name != NEVER_SAVED},
        trains.SAVED_AS: json.dumps(dict(settings.pins), sort_keys=True),
        "DEVENV_LAB": request.lab,
        _FLAGGED: " ".join(sorted(flagged)),
        _CLUSTER_REASON: reason,
        **({_SERVERS: servers_text} if servers_text else {}),
    }
    return Resolved(settings, [*notices_for(settings, entries, file, environ), *listing.notices, *of_the_train], saved)


def given_now(request: Request, time_limit: float) -> tuple[dict[str, Entry], dict[str, str], dict[str, Any]]:
    """What the request says, unchecked: the entries, their tidied texts, and the values of those that can be read."""
    environ = without_derived(request.environ)
    path = _config_path(request, environ)
    file = shell.evaluate(path, environ, request.cwd, time_limit) if path else None
    entries = gather({}, environ, file, _upper(request.flags), request.flags_place)
    texts, values, _ = _parse(entries, places.home(environ), request.cwd)
    return entries, texts, values


def restore(saved: Mapping[str, str], environ: Mapping[str, str]) -> Settings:
    """The settings that `load` gave. It never fails, as a lab must stay removable by any version of devenv."""
    values = _readable(saved)
    in_file = {key.removeprefix(VARIABLE): text for key, text in saved.items() if key.startswith(VARIABLE)}
    return resolve(
        saved.get("DEVENV_LAB", "default"),
        values,
        variables=without_derived(environ) | in_file,
        account={**environ, **saved},
        flagged=Names(saved.get(_FLAGGED, "").split()),
        cluster_reason=saved.get(_CLUSTER_REASON, ""),
        servers=servers.parse(saved[_SERVERS]).entries if _SERVERS in saved else (),
        pins=trains.kept(saved, values) or trains.usual(trains.asked_for(values)),
    )


def train_in(saved: Mapping[str, str]) -> trains.Pins | None:
    return trains.kept(saved, _readable(saved))


def _readable(saved: Mapping[str, str]) -> dict[str, Any]:
    values = {}
    for name, text in saved.items():
        if (setting := catalog.find(name)) and not setting.declared.is_computed:
            with contextlib.suppress(ValueError):
                values[name] = setting.parse(text)
    return values


def _servers(values: Mapping[str, Any]) -> tuple[str, servers.Listing]:
    """NODES_FILE's text, and what it lists."""
    if values.get("NODES_PLATFORM") != "baremetal" or not (path := values.get("NODES_FILE")):
        return "", servers.Listing()
    try:
        text = servers.read(path)
    except ValueError as error:
        return "", servers.Listing(problems=[f"{path}: {error}"])
    found = servers.parse(text)
    problems, notices = ([f"{path}: {line}" for line in lines] for lines in (found.problems, found.notices))
    return text, servers.Listing(found.entries, problems, notices)


def _config_path(request: Request, environ: Mapping[str, str]) -> Path | None:
    if named := str(request.config_file or environ.get("CONFIG", "").strip()):
        return places.home(environ) / named[2:] if named.startswith("~/") else request.cwd / named
    usual = request.cwd / f"config_{places.user(environ)}.sh"
    return usual if usual.exists() or usual.is_symlink() else None


def _account(environ: Mapping[str, str], variables: Mapping[str, str]) -> dict[str, str]:
    return {
        "USER": places.user(environ),
        "HOME": str(places.home(environ)),
        **{name: str(places.xdg_folder(name, variables)) for name in places.XDG_DEFAULTS},
        # A lab's state is looked up before any config file is read.
        "XDG_STATE_HOME": str(places.xdg_folder("XDG_STATE_HOME", environ)),
    }


def _upper(texts: Mapping[str, str]) -> dict[str, str]:
    return {name.upper(): text for name, text in texts.items()}


def _parse(entries: Mapping[str, Entry], home: Path, cwd: Path) -> tuple[dict[str, str], dict[str, Any], list[str]]:
    """The tidied texts, their values, and a mistake for each entry that cannot be read."""
    texts, values, mistakes = {}, {}, []
    for name, entry in entries.items():
        if (setting := catalog.find(name)) and not setting.declared.is_computed:
            texts[name] = setting.tidy(entry.text, home, cwd)
            try:
                values[name] = setting.parse(texts[name])
            except ValueError:
                mistakes.append(f"{entry}: allowed: {setting.allowed}")
    return texts, values, mistakes


def _conflicts(settings: Settings, values: Mapping[str, Any], entries: Mapping[str, Entry]) -> list[str]:
    def describe(name: str) -> str:
        if name in entries:
            return str(entries[name])
        return f"{name}={catalog.SETTINGS[name].spell(getattr(settings, name.lower()))!r} (the default)"

    return [
        f"{', '.join(map(describe, mistake.names))}: {mistake.problem}"
        for mistake in dict.fromkeys(mistakes_in(settings, values))
        # A default stood in for what could not be read, so a conflict with it would be our own.
        if all(name in values or name not in entries for name in mistake.names)
    ]


def _cluster_reason(entry: Entry | None) -> str:
    if entry is None:
        return ""
    if entry.source is Source.REMEMBERED:
        return "what this lab already is"
    return f"from {entry.place}" if entry.source is Source.FLAG else f"{entry.written_as} in {entry.place}"
