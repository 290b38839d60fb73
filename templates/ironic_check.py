"""Reads options as Ironic would, and prints its doubts as JSON: {"mistakes": [...], "notices": [...]}.

Ironic's own Python runs this file. The arguments are config files, of which the last is the user's. The environment
holds the OS_<GROUP>__<OPTION> variables to check.
"""

import contextlib
import difflib
import json
import os
import sys
from importlib.metadata import entry_points

import ironic.command  # noqa: F401  # Ironic needs this imported first.
from ironic.conf import CONF
from oslo_config import cfg, iniparser

USERS_FILE = "DEVENV_IRONIC_CONFIG"
NOT_UTF_8 = "\ufffd"
# The lab finds Ironic by these, so only the setting that changes them for everybody will do.
SETTING_OF = {("api", "port"): "IRONIC_API_PORT", ("api", "enable_ssl_api"): "IRONIC_TLS_SETUP"}


def register_libraries():
    """oslo.log, oslo.db and the others register their options only as they start."""
    for library in entry_points(group="oslo.config.opts"):
        with contextlib.suppress(ImportError):
            for group, options in library.load()():
                name = getattr(group, "name", group)
                for option in options:
                    with contextlib.suppress(cfg.DuplicateOptError):
                        CONF.register_opt(option, None if name == "DEFAULT" else name)


def known_options():
    """Each option's group and name; and the same for each of the former names that a file may still use."""
    current, former = set(), {}
    for group, holder in {"DEFAULT": CONF, **CONF._groups}.items():
        for name, info in holder._opts.items():
            current.add((group, name))
            for old in info["opt"].deprecated_opts:
                former[old.group or group, (old.name or name).replace("-", "_")] = group, name
    return current, former


def value_of(group, name):
    return CONF[name] if group == "DEFAULT" else CONF[group][name]


def variable_of(group, name):
    return f"OS_{group}__{name}".upper()


def missing_drivers(group, name):
    """Ironic does not start without each driver that is enabled, or with a default that is not enabled."""
    verb, _, rest = name.partition("_")
    if group != "DEFAULT" or not rest.endswith(("_interface", "_interfaces", "hardware_types")):
        return []
    kind = rest.rpartition("_")[0]
    if verb == "default" and f"enabled_{kind}_interfaces" in CONF:
        return [one for one in [CONF[name]] if one and one not in CONF[f"enabled_{kind}_interfaces"]]
    namespace = "ironic.hardware.types" if kind == "hardware" else f"ironic.hardware.interfaces.{kind}"
    return [one for one in CONF[name] if one not in entry_points(group=namespace).names] if verb == "enabled" else []


def mistake_in(option, ours):
    try:
        value = value_of(*option)
        missing = missing_drivers(*option)
    except (cfg.Error, ValueError) as error:
        return str(error).rpartition("is not valid: ")[2]
    if NOT_UTF_8 in str(value):
        return "the value is not UTF-8; save the file as UTF-8"
    if option in ours and value != ours[option]:
        return f"the lab would not find its Ironic; set {SETTING_OF[option]} instead"
    return f"this Ironic has no {', '.join(missing)} to use here" if missing else ""


def unknown(subject, spelling, spellings):
    by_lower_case = {one.lower(): one for one in spellings}
    close = [by_lower_case[one] for one in difflib.get_close_matches(spelling.lower(), by_lower_case, 1, 0.8)]
    return f"{subject} has no effect: this Ironic has no such option" + (f"; did you mean {close[0]}?" if close else "")


def check(files):
    sections = {}
    try:
        cfg.ConfigParser(files[-1], sections).parse()
    except iniparser.ParseError as error:  # Without the line itself, which may hold a password.
        return [f"{USERS_FILE}, line {error.lineno}: {error.msg}; the file must be INI, in UTF-8"], []
    CONF([], default_config_files=files[:-1], default_config_dirs=[], use_env=False)
    ours = {option: value_of(*option) for option in SETTING_OF}
    CONF([], default_config_files=files, default_config_dirs=[])
    register_libraries()
    current, former = known_options()
    by_variable = {variable_of(*option): option for option in current}

    chosen, notices = {}, []
    for section, values in sections.items():
        group = section if section == "DEFAULT" else section.lower()
        for name, texts in values.items():
            subject = f"[{section}] {name} ({USERS_FILE})"
            if not (option := (group, name) if (group, name) in current else former.get((group, name))):
                notices.append(unknown(subject, f"[{group}] {name}", [f"[{g}] {n}" for g, n in current]))
            elif variable_of(*option) in os.environ:
                notices.append(f"{subject} has no effect: another setting gives that option")
            else:
                chosen[subject] = option
                if set(texts[-1]) & set("\u2018\u2019\u201c\u201d"):
                    notices.append(f"{subject} has curly quotes in it, which stay part of the value")
    for variable in sorted(name for name in os.environ if name.startswith("OS_")):
        if variable in by_variable:
            chosen[variable] = by_variable[variable]
        else:
            notices.append(unknown(variable, variable, by_variable))
    return [f"{subject}: {why}" for subject, option in chosen.items() if (why := mistake_in(option, ours))], notices


if __name__ == "__main__":
    print(json.dumps(dict(zip(("mistakes", "notices"), check(sys.argv[1:]), strict=True))))
