"""The lines of a lab's logs that name one host."""

import contextlib
import re
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path

from devenv.backends import log_lines
from devenv.backends.log_lines import Clock, Line
from devenv.core import Assembly
from devenv.engine import Question
from devenv.errors import DevenvError
from devenv.workflows import logs
from devenv.workflows.tracing.retelling import SOURCES
from devenv.workflows.tracing.subject import Subject

SECONDS_FOR_A_LOG = 20
# These tell what else the host is called, and so are searched for that first.
TEACHERS = "bmo", "capm3", "dnsmasq"
# In a journal, the agent's own line follows the journal's stamp.
AGENTS_LINE = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+ \d+ [A-Z]+ ironic.python.agent.*")


class Reading:
    """Each call of `news` returns the lines that have been added since the last."""

    def __init__(self, assembly: Assembly, subject: Subject) -> None:
        self._assembly, self._subject = assembly, subject
        self._followers: dict[str, logs.Follower] = {}
        self._archives: set[Path] = set()
        self._of_agents: set[str] = set()
        self.gaps: dict[str, str] = {}  # Why a log could not be read, by its name.

    def news(self) -> list[tuple[str, Line]]:
        texts = dict(self._texts())
        for name in filter(texts.__contains__, TEACHERS):
            for line in self._naming(name, texts[name]):
                self._subject.learn(name, line)
        found = [(name, line) for name, text in texts.items() for line in self._naming(name, text)]
        return found + [("agent", line) for line in self._of_archives()]

    def _texts(self) -> Iterator[tuple[str, str]]:
        sources = Question(self._assembly.provider.logs, SECONDS_FOR_A_LOG).answer_or({})
        for name in SOURCES.keys() & sources.keys() - self._followers.keys():
            self._followers[name] = logs.Follower(sources[name], stamped=True)
        self.gaps = {}
        for name, follower in self._followers.items():
            try:
                yield name, follower.whole_lines()
            except (DevenvError, OSError) as error:
                self.gaps[name] = str(error)

    def _naming(self, name: str, text: str) -> Iterator[Line]:
        follower, names_it = self._followers[name], self._subject.pattern().search
        return filter(None, map(follower.parser(text), filter(names_it, text.splitlines())))

    def _began(self) -> float:
        """The archives from before the last `down` stay in their place."""
        earlier = self._assembly.layout.earlier_logs
        return earlier.stat().st_mtime if earlier.exists() else 0

    def _of_archives(self) -> Iterator[Line]:
        """Ironic fetches a real agent's log when its work ends. Each archive repeats the earlier ones of that boot."""
        names_it, clock = self._subject.pattern().search, Clock(time.time())
        for path in sorted(set((self._assembly.layout.logs / "agent").glob("*.tar.gz")) - self._archives):
            with contextlib.suppress(OSError, EOFError, tarfile.TarError):  # Ironic may still be writing it.
                is_ours = names_it(path.name) and path.stat().st_mtime > self._began()
                texts = AGENTS_LINE.findall(_agents_log(path)) if is_ours else []
                new = [text for text in texts if text not in self._of_agents]
                self._archives.add(path)
                self._of_agents.update(new)
                yield from filter(None, (log_lines.parse(text, clock) for text in new))


def _agents_log(archive: Path) -> str:
    with tarfile.open(archive) as files:
        wanted = (one for one in files if one.name.endswith(("journal", "ironic-python-agent.log")))
        return "\n".join(file.read().decode(errors="replace") for file in filter(None, map(files.extractfile, wanted)))
