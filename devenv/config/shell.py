"""Lets bash evaluate a config file, and reads back the variables that it leaves."""

import codecs
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from devenv.config import places, quotes
from devenv.config.values import MAX_FILE_BYTES, read_within_limit
from devenv.errors import HostError, UsageError

TIME_LIMIT = 20.0

# A command that fails ends the run, as under `set -e`.
_DRIVER = r"""
__devenv_source=("$1") __devenv_file=$2 __devenv_result=$3
set --
__devenv_dump() {
  local IFS=$' \t\n' __devenv_name __devenv_items
  for __devenv_name in $(compgen -v); do
    __devenv_items=$__devenv_name[*]
    builtin printf '%s=%s\0' "$__devenv_name" "${!__devenv_items}"
  done
}
__devenv_failed() {
  ((BASH_SUBSHELL == 0)) || return 0
  [[ -z $2 ]] || echo "$2: line $3: \`$4\` failed with status $1" >&2
  exit "$1"
}
__devenv_dump >"$__devenv_result.before"
set -E
trap '__devenv_failed $? "${BASH_SOURCE[0]-}" $LINENO "$BASH_COMMAND"' ERR
source "$__devenv_file"
trap - ERR
set +efu
__devenv_dump >"$__devenv_result"
"""
_BASH_OWN = re.compile(
    r"__devenv_.*|BASH.*|EPOCH.*|S?RANDOM|SECONDS|LINENO|PIPESTATUS|FUNCNAME|SHELLOPTS|(OLD)?PWD|DIRSTACK|_"
)


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    variables: Mapping[str, str]  # The variables that the file set or changed; empty if it unset them.
    lines: Mapping[str, list[int]]  # The lines on which the file seems to assign to each name.
    read_names: frozenset[str]  # The variables that the file reads to make other values.

    def place_of(self, name: str) -> str:
        lines = self.lines.get(name, [])
        return f"{self.path}:{lines[0]}" if len(lines) == 1 else str(self.path)


def evaluate(path: Path, environ: Mapping[str, str], cwd: Path, time_limit: float = TIME_LIMIT) -> ConfigFile:
    text = _clean(_read(path), path)
    with tempfile.TemporaryDirectory(prefix="devenv-config-") as folder:
        copy, result, errors = Path(folder, "config"), Path(folder, "variables"), Path(folder, "errors")
        # The copy must still find the files beside the original, and a last line like `[[ $X ]] && Y=1` is no failure.
        copy.write_bytes(os.fsencode(re.sub(r"\bBASH_SOURCE\b", "__devenv_source", text).rstrip("\n") + "\ntrue"))
        arguments = ["devenv", str(path), str(copy), str(result)]
        status = _run_bash(arguments, _environment(path, environ), cwd, errors, time_limit)
        if status is None:
            hint = "A config file should only set variables."
            raise UsageError(f"{path} did not finish within {time_limit:g} s", hint=hint)
        if not result.exists():
            said = _last_words(errors).replace(str(copy), str(path))
            raise UsageError(
                f"the config file {path} stopped with status {status} before its end\n{said}".rstrip()
                + _about_quotes(text),
                hint="Correct it; bash must be able to `source` it.",
            )
        return _compare(path, text, _variables(result.with_suffix(".before")), _variables(result))


def _about_quotes(text: str) -> str:
    lines = (number for number, line in enumerate(text.split("\n"), 1) if quotes.has_curly(line.partition("#")[0]))
    return (
        f"\n  line {first} has curly quotes, which bash does not take for quotes" if (first := next(lines, 0)) else ""
    )


def _compare(path: Path, text: str, before: Mapping[str, str], after: Mapping[str, str]) -> ConfigFile:
    lines: dict[str, list[int]] = {}
    read_names, stated = set(), set()
    for number, line in enumerate(text.split("\n"), start=1):
        code = line.partition("#")[0]
        assigned, read = set(re.findall(r"\b(\w+):?=", code)), set(re.findall(r"\$\{?(\w+)", code))
        for name in assigned:
            lines.setdefault(name, []).append(number)
        read_names |= read - assigned
        stated |= assigned - read  # These count as the file's even if the environment had the same value.
    names = [name for name in {**before, **after} if before.get(name) != after.get(name) or name in stated]
    names.sort(key=lambda name: lines.get(name, [0]))
    return ConfigFile(path, {name: after.get(name, "") for name in names}, lines, frozenset(read_names))


def _environment(path: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """The environment for bash: with what metal3-dev-env sets first, and without what changes how bash starts."""
    home = places.home(environ)
    usual = {"HOME": str(home), "USER": places.user(environ), "GOPATH": str(home / "go"), "SCRIPTDIR": str(path.parent)}
    return usual | {name: value for name, value in environ.items() if name not in ("BASH_ENV", "SHELLOPTS")}


def _read(path: Path) -> bytes:
    try:
        raw = read_within_limit(path)
    except OSError as error:
        raise UsageError(f"cannot read the config file {path}: {error.strerror}") from None
    if raw is None:
        raise UsageError(f"the config file {path} is larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB")
    return raw


def _clean(raw: bytes, path: Path) -> str:
    """The text as a Unix editor would have saved it."""
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = raw.decode("utf-16", errors="replace")
    else:
        text = os.fsdecode(raw.removeprefix(codecs.BOM_UTF8))
    if "\0" in text:
        raise UsageError(f"the config file {path} is not text", hint="Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", text).removesuffix("\x1a")


def _run_bash(arguments: list[str], environ: Mapping[str, str], cwd: Path, errors: Path, limit: float) -> int | None:
    """The exit status, or None when the time is up."""
    bash = shutil.which("bash") or shutil.which("bash", path=os.defpath)
    if not bash:
        raise HostError("bash is needed to read the config file", hint="Install bash.")
    with errors.open("wb") as stderr:
        process = subprocess.Popen(
            [bash, "--norc", "-c", _DRIVER, *arguments],
            env=environ,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            start_new_session=True,
        )
    try:
        return process.wait(limit)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _last_words(errors: Path) -> str:
    with errors.open("rb") as file:
        file.seek(max(0, errors.stat().st_size - 4096))
        return "\n".join(f"  {line}" for line in file.read().decode(errors="replace").splitlines()[-4:])


def _variables(dump: Path) -> dict[str, str]:
    pairs = (item.partition("=") for item in os.fsdecode(dump.read_bytes()).split("\0") if item)
    return {name: value for name, _, value in pairs if not _BASH_OWN.fullmatch(name)}
