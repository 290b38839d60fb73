"""What becomes of settings that are given to a command which uses those of the lab's last `up`."""

from collections.abc import Mapping

from devenv.config import catalog
from devenv.config.areas.images import NodeImageSettings
from devenv.config.areas.workload import WorkloadSettings
from devenv.config.common_names import COMMON_NAMES
from devenv.config.features import WORKLOAD
from devenv.config.loading import VARIABLE, Request, given_now, restore
from devenv.config.settings import Settings
from devenv.config.sources import Entry, Source
from devenv.errors import DevenvError

# `provision` takes these afresh.
OF_THE_WORKLOAD = {
    *(name.upper() for area in (WorkloadSettings, NodeImageSettings) for name in area.model_fields),
    *(name for name, setting in catalog.SETTINGS.items() if setting.declared.feature is WORKLOAD),
    *("SSH_KEY", "SSH_PUB_KEY", "CAPI_VERSION", "CAPM3_VERSION"),
}
# These say how a command works and not what the lab is, so every command takes them afresh.
OF_THE_COMMAND = {"SKIP_RETRIES", "TEST_TIME_INTERVAL", "TEST_MAX_TIME", "DEVENV_YES"}
# `make` sets this for every command. It concerns only a lab that is yet to be made.
OF_A_NEW_LAB = "DEVENV_PREFER_HOST_LAB"
# A config file that hangs must not hold up `status`.
TIME_LIMIT = 2.0


def reopen(settings: Settings, saved: Mapping[str, str], request: Request) -> tuple[Settings, list[str]]:
    """The settings for this command, and a notice for what it cannot follow. A mistake is only a notice here."""
    try:
        entries, texts, values = given_now(request, TIME_LIMIT)
    except DevenvError as error:
        return settings, [f"the config file has no effect: {error.message.splitlines()[0]}"]
    fresh = {name: texts[name] for name in OF_THE_COMMAND & values.keys() if texts[name] != saved.get(name)}
    ignored = [
        entries[name].written_as
        for name, text in texts.items()
        if name not in OF_THE_WORKLOAD and name not in (OF_A_NEW_LAB, *fresh) and _is_news(entries[name], saved)
        if text != saved.get(name) and (name not in values or values[name] != value_of(name, settings, saved))
    ]
    verb = "has" if len(ignored) == 1 else "have"
    notice = f"{', '.join(ignored)} {verb} no effect: this command uses the settings of the lab's last `devenv up`"
    return restore({**saved, **fresh}, request.environ) if fresh else settings, [notice] if ignored else []


def _is_news(entry: Entry, saved: Mapping[str, str]) -> bool:
    """Not a line of the file that `up` has seen, though a flag may have beaten it, nor another tool's variable."""
    if entry.source is Source.FILE:
        return saved.get(VARIABLE + entry.written_as) != entry.text
    return entry.source is Source.FLAG or entry.written_as not in COMMON_NAMES


def value_of(name: str, settings: Settings, saved: Mapping[str, str]) -> object:
    if name in catalog.SETTINGS:
        return getattr(settings, name.lower())
    try:
        return setting.parse(saved[name]) if (setting := catalog.find(name)) else None
    except (KeyError, ValueError):
        return None
