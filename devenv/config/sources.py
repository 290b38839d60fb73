"""Which text each setting has, and where that came from."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

from devenv.config import catalog, quotes
from devenv.config.retired import RENAMED
from devenv.config.shell import ConfigFile

FLAGS = {
    "BOOTSTRAP_CLUSTER": "--cluster",
    "NUM_NODES": "--nodes",
    "NODES_PLATFORM": "--platform",
    "DEVENV_CONTROLLERS": "--controllers",
    "DEVENV_ISOLATED": "--isolated",
}


class Source(Enum):
    REMEMBERED = "an earlier `devenv up`"
    ENVIRONMENT = "the environment"
    FILE = "the config file"
    FLAG = "the command line"


@dataclass(frozen=True)
class Entry:
    written_as: str
    text: str
    source: Source
    place: str
    had_curly_quotes: bool = False

    def __str__(self) -> str:
        shown = self.text if len(self.text) <= 80 else f"{self.text[:77]}..."
        value = "" if self.written_as.endswith("PASSWORD") else f"={shown!r}"
        return f"{self.written_as}{value} (from {self.place})"


def gather(
    remembered: Mapping[str, str],
    environ: Mapping[str, str],
    file: ConfigFile | None,
    flags: Mapping[str, str],
    flags_place: str,
) -> dict[str, Entry]:
    """The winning entry for each setting, by its present name."""
    in_file = file.variables if file else {}
    layers = {
        Source.REMEMBERED: remembered,
        # A file that empties or unsets a variable brings back its default.
        Source.ENVIRONMENT: {name: text for name, text in environ.items() if name not in in_file},
        Source.FILE: in_file,
        Source.FLAG: flags,
    }
    entries = {}
    for source, layer in layers.items():
        for written_as in sorted(layer, key=lambda name: name not in RENAMED):  # A new name beats an old one.
            name, typed = RENAMED.get(written_as, written_as), layer[written_as]
            if (text := quotes.unquoted(typed)).strip() and catalog.find(name):
                place = _place(written_as, source, file, flags_place)
                entries[name] = Entry(written_as, text, source, place, had_curly_quotes=text != typed)
    return entries


def _place(name: str, source: Source, file: ConfigFile | None, flags_place: str) -> str:
    if source is Source.FILE and file:
        return file.place_of(name)
    return (flags_place or FLAGS.get(name, source.value)) if source is Source.FLAG else source.value
