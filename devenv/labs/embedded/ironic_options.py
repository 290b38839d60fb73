"""The user's options for Ironic, and what Ironic's own parser says of them."""

import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from devenv.backends import commands
from devenv.backends.cache import fingerprint
from devenv.backends.files import SECRET, File, as_json
from devenv.backends.ironic_environment import NEWER_CODE
from devenv.backends.sandbox import CLEAN_ENVIRONMENT
from devenv.errors import UsageError
from devenv.resources import TEMPLATES

CHECKER = TEMPLATES / "ironic_check.py"


@dataclass(frozen=True)
class Verdict:
    mistakes: Sequence[str] = ()
    notices: Sequence[str] = ()

    def require_sound(self) -> None:
        if self.mistakes:
            message = "\n  ".join(["Ironic would not accept these options:", *self.mistakes])
            raise UsageError(message, hint="Ironic was left as it is.")


def read(path: Path) -> str:
    """A byte that is not UTF-8 does no harm in a comment, and the checker refuses it in a value."""
    try:
        return path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise UsageError(f"cannot read {path}, which DEVENV_IRONIC_CONFIG names: {error.strerror}") from None


def asks_for_debug(text: str, variables: Mapping[str, str]) -> bool:
    """A lab of fake nodes lowers Ironic's log levels, which would leave `debug` with nothing to show."""
    said = variables.get("OS_DEFAULT__DEBUG") or ["", *re.findall(r"^debug\s*[=:]\W*(\w+)", text, re.MULTILINE)][-1]
    return said.lower() in ("true", "1", "yes", "on")


@dataclass(frozen=True)
class Options:
    """`ours` and `users` are the texts of config files. `variables` are oslo.config's overrides."""

    environment: Path
    ours: Sequence[str]
    users: str
    variables: Mapping[str, str]
    record: Path  # The last verdict, since loading Ironic would double the time of an `up` with nothing to do.
    checkout: Path | None = None  # It may have options that the environment's Ironic lacks.

    @cached_property
    def verdict(self) -> Verdict:
        if not self._are_given:
            return Verdict()
        try:
            return Verdict(**json.loads(self.record.read_text())[self._key])
        except (OSError, ValueError, KeyError):
            return self._ask_ironic()

    def remember_verdict(self) -> None:
        if self._are_given:
            File(self.record, as_json({self._key: asdict(self.verdict)}), SECRET).write()

    @property
    def _are_given(self) -> bool:
        return bool(self.users or self.variables)

    @property
    def _key(self) -> str:
        declared = self.checkout.glob("ironic/conf") if self.checkout else ()
        return fingerprint(CHECKER, self.environment.name, *self.ours, self.users, as_json(self.variables), *declared)

    def _ask_ironic(self) -> Verdict:
        # Other OS_ variables of this process must not count. The values stay off the command line, which all can read.
        foreign = (name for name in commands.environment() if name.startswith("OS_") and name not in self.variables)
        python: commands.Argv = ["env", *(f"--unset={name}" for name in foreign), self.environment / "bin/python"]
        texts = *self.ours, self.users
        with tempfile.TemporaryDirectory(prefix="devenv-ironic-") as scratch:
            paths = [Path(scratch, f"{number}.conf") for number in range(len(texts))]
            for path, text in zip(paths, texts, strict=True):
                path.write_text(text, "utf-8")
            env = {**CLEAN_ENVIRONMENT, "XDG_CACHE_HOME": scratch, **self.variables}
            env[NEWER_CODE] = str(self.checkout or "")
            return Verdict(**json.loads(commands.run([*python, "-IB", CHECKER, *paths], env=env, timeout=120)))
