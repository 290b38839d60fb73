"""One line for each flag, and each name in the config file or the environment, that will not do what it seems to."""

import difflib
import re
from collections.abc import Iterator, Mapping

from devenv.config import catalog, ironic_image, quotes
from devenv.config.areas.network import subnet_setting
from devenv.config.common_names import COMMON_NAMES
from devenv.config.features import BAREMETAL, MADE_NODES
from devenv.config.idle import why_idle
from devenv.config.retired import OTHER_IMAGE, RENAMED, WITHOUT_EFFECT
from devenv.config.settings import Settings
from devenv.config.shell import ConfigFile
from devenv.config.sources import Entry, Source

_ONE_UNDERSCORE = re.compile(r"OS_(DEFAULT|AGENT|CONDUCTOR|DATABASE|DEPLOY|INSPECTOR|IPMI|PXE|REDFISH)_(\w+)")
_MOST_GUESSES = 200  # Guessing is slow, and a generated file can hold any number of names.


def notices_for(
    settings: Settings, entries: Mapping[str, Entry], file: ConfigFile | None, environ: Mapping[str, str]
) -> list[str]:
    notices = [
        f"{_subject(entry)} has no effect: {reason}"
        for entry in entries.values()
        if entry.source is Source.FLAG and (reason := _why_no_effect(entry.written_as, entry, settings))
    ]
    notices += _file_notices(settings, entries, file) if file else []
    notices += _environment_notices(settings, entries, environ, file.variables if file else {})
    return notices + [
        f"{entry.written_as} ({entry.place}) {doubt}"
        for name, entry in entries.items()
        if entry.source is not Source.REMEMBERED
        for doubt in _doubts_about_text(name, entry, settings)
    ]


def _subject(flag: Entry) -> str:
    return flag.place if flag.place.startswith("--") else f"{flag.written_as} ({flag.place})"


def _environment_notices(
    settings: Settings, entries: Mapping[str, Entry], environ: Mapping[str, str], in_file: Mapping[str, str]
) -> Iterator[str]:
    """Most of the environment is meant for other programs, so there is no guessing at misspelt names here."""
    for name in sorted(environ.keys() - in_file.keys() - COMMON_NAMES - {"DEVENV_LAB", "XDG_STATE_HOME"}):
        entry = entries.get(RENAMED.get(name, name))
        is_beaten = entry is not None and entry.source is not Source.ENVIRONMENT
        if environ[name].strip() and not is_beaten and (reason := _why_no_effect(name, entry, settings)):
            yield f"{name} ({Source.ENVIRONMENT.value}) has no effect: {reason}"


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
        if name in file.read_names and (not entry or name in COMMON_NAMES):
            continue  # The user's own variable, from which the file makes other values.
        if reason := _why_no_effect(name, entry, settings):
            notices.append(f"{name} ({file.place_of(name)}) has no effect: {reason}")
        elif not entry:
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
    if (option := ironic_image.OPTION_OF.get(name)) in settings.ironic_overrides:
        return f"{option} is set too"
    return why_idle(name, settings) or _why_nothing_matches(name, settings)


def _why_not_a_setting(name: str, settings: Settings) -> str:
    if name == "DEVENV_LAB" and settings.variables[name].strip() != settings.devenv_lab:
        return "the lab is chosen before the file is read; use --lab or the environment"
    if name == "XDG_STATE_HOME" and settings.variables[name].strip() != str(settings.xdg_state_home):
        return "the lab's state is found before the file is read; set it in the environment"
    if (match := catalog.NODE_SETTING.fullmatch(name)) and match[2] in catalog.SETTINGS:
        return f"{match[2]} is the same for all nodes"
    return WITHOUT_EFFECT.get(name, "")


def _why_nothing_matches(name: str, settings: Settings) -> str:
    if catalog.NODE_SETTING.fullmatch(name) and BAREMETAL.in_use(settings):
        return f"it applies only to {MADE_NODES.name}; a server's own values are in NODES_FILE"
    if (match := catalog.NODE_SETTING.fullmatch(name)) and int(match[1]) >= settings.num_nodes:
        return f"NUM_NODES is {settings.num_nodes}, and nodes count from 0"
    if match := catalog.EXTRA_SUBNET.fullmatch(name):
        listed = any(name == subnet_setting(network, int(match[2])) for network in settings.extra_network_names)
        return "" if listed else "its network is not in EXTRA_NETWORK_NAMES"
    return ""


def _near_miss(name: str) -> str:
    if ironic_image.OPTION.fullmatch(name.upper()):
        return name.upper()
    if match := _ONE_UNDERSCORE.fullmatch(name):
        return f"OS_{match[1]}__{match[2]}"
    if match := catalog.NODE_SETTING.fullmatch(name.upper()):
        ending = [known for known in catalog.NODE_SETTINGS if known.endswith(f"_{match[2]}")]
        close = ending or difflib.get_close_matches(match[2], catalog.NODE_SETTINGS, n=1, cutoff=0.75)
        return f"NODE_{match[1]}_{close[0]}" if close else ""
    close = difflib.get_close_matches(
        name.upper(), [*catalog.SETTINGS, *ironic_image.PASSED, *RENAMED], n=1, cutoff=0.88
    )
    return RENAMED.get(close[0], close[0]) if close else ""
