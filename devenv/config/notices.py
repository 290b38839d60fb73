"""One line for each flag, and each name in the config file, that will not do what it seems to."""

import difflib
from collections.abc import Iterator, Mapping

from devenv.config import catalog, quotes
from devenv.config.areas.network import subnet_setting
from devenv.config.retired import OTHER_IMAGE, RENAMED, WITHOUT_EFFECT
from devenv.config.settings import Settings
from devenv.config.shell import ConfigFile
from devenv.config.sources import Entry, Source

_MOST_GUESSES = 200  # Guessing is slow, and a generated file can hold any number of names.


def notices_for(settings: Settings, entries: Mapping[str, Entry], file: ConfigFile | None) -> list[str]:
    notices = [
        f"{entry.place} has no effect: {reason}"
        for name, entry in entries.items()
        if entry.source is Source.FLAG and (reason := _why_no_effect(name, entry, settings))
    ]
    notices += _file_notices(settings, entries, file) if file else []
    return notices + [
        f"{entry.written_as} ({entry.place}) {doubt}"
        for name, entry in entries.items()
        if entry.source is not Source.REMEMBERED
        for doubt in _doubts_about_text(name, entry, settings)
    ]


def _doubts_about_text(name: str, entry: Entry, settings: Settings) -> Iterator[str]:
    if entry.had_curly_quotes:
        yield "is in curly quotes, which devenv has taken off; write plain quotes"
    elif quotes.has_curly(entry.text):
        yield "has curly quotes in it, which stay part of the value"
    is_padded = entry.text.rstrip("\r") != entry.text.strip()
    if is_padded and name.endswith(("BMC_PASSWORD", "IRONIC_PASSWORD")) and settings.devenv_controllers != "none":
        yield "begins or ends with a space, which the Bare Metal Operator drops, so that its logins fail"


def _file_notices(settings: Settings, entries: Mapping[str, Entry], file: ConfigFile) -> list[str]:
    notices, strangers = [], []
    for name, text in file.variables.items():
        entry = entries.get(RENAMED.get(name, name))
        if not text.strip() or (entry and entry.source is Source.FLAG):
            continue
        if reason := _why_no_effect(name, entry, settings):
            notices.append(f"{name} ({file.place_of(name)}) has no effect: {reason}")
        elif not entry and name not in file.read_names:  # A name that the file reads is the user's own.
            strangers.append(name)
    for name in strangers[:_MOST_GUESSES]:
        if meant := _near_miss(name):
            notices.append(f"{name} ({file.place_of(name)}) is not a setting; did you mean {meant}?")
        elif name.endswith("_IMAGE"):
            notices.append(f"{name} ({file.place_of(name)}) has no effect: {OTHER_IMAGE}")
    return notices


def _why_no_effect(written_as: str, entry: Entry | None, settings: Settings) -> str:
    name = RENAMED.get(written_as, written_as)
    setting = catalog.find(name)
    if entry is None or setting is None:
        return _why_not_a_setting(name, settings)
    if entry.written_as != written_as:
        return f"{entry.written_as} is set too"
    declared = setting.declared
    if declared.is_computed:
        agrees = entry.text.strip() == setting.spell(getattr(settings, name.lower()))
        return "" if agrees else f"it is always {declared.default_in_words}"
    if declared.feature and not declared.is_switch and not declared.feature.in_use(settings):
        return f"it applies only to {declared.feature.name}"
    return _why_nothing_matches(name, settings)


def _why_not_a_setting(name: str, settings: Settings) -> str:
    if name == "DEVENV_LAB" and settings.variables[name].strip() != settings.devenv_lab:
        return "the lab is chosen before the file is read; use --lab or the environment"
    if name == "XDG_STATE_HOME" and settings.variables[name].strip() != str(settings.xdg_state_home):
        return "the lab's state is found before the file is read; set it in the environment"
    if (match := catalog.NODE_SETTING.fullmatch(name)) and match[2] in catalog.SETTINGS:
        return f"{match[2]} is the same for all nodes"
    return WITHOUT_EFFECT.get(name, "")


def _why_nothing_matches(name: str, settings: Settings) -> str:
    if (match := catalog.NODE_SETTING.fullmatch(name)) and int(match[1]) >= settings.num_nodes:
        return f"NUM_NODES is {settings.num_nodes}, and nodes count from 0"
    if match := catalog.EXTRA_SUBNET.fullmatch(name):
        listed = any(name == subnet_setting(network, int(match[2])) for network in settings.extra_network_names)
        return "" if listed else "its network is not in EXTRA_NETWORK_NAMES"
    return ""


def _near_miss(name: str) -> str:
    if match := catalog.NODE_SETTING.fullmatch(name.upper()):
        ending = [known for known in catalog.NODE_SETTINGS if known.endswith(f"_{match[2]}")]
        close = ending or difflib.get_close_matches(match[2], catalog.NODE_SETTINGS, n=1, cutoff=0.75)
        return f"NODE_{match[1]}_{close[0]}" if close else ""
    close = difflib.get_close_matches(name.upper(), catalog.SETTINGS, n=1, cutoff=0.88)
    return close[0] if close else ""
