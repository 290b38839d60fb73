"""Writes the manual page: `python -m devenv.config.reference > docs/settings.md`."""

from collections.abc import Iterable, Sequence
from textwrap import fill

from devenv.config.catalog import NODE_SETTINGS, SETTINGS, Setting
from devenv.config.ironic_image import PASSED
from devenv.config.retired import OTHER_IMAGE, RENAMED, WITHOUT_EFFECT
from devenv.config.settings import Settings
from devenv.config.shell import TIME_LIMIT
from devenv.config.values import MAX_FILE_BYTES

_INTRODUCTION = f"""\
<!-- Generated from devenv/config/areas by `python -m devenv.config.reference > docs/settings.md`. -->

# Settings

Settings are shell variables, with the names that metal3-dev-env uses. Start from
[config_example.sh](../config_example.sh); `devenv env` shows the result.

- From strongest to weakest, a value comes from a flag, the config file, the environment, or a flag of an earlier `up`.
- The config file is `--config FILE`, else `$CONFIG`, else `config_$USER.sh` in the current folder. Bash evaluates it,
  so conditionals and `source` work, and `export` is optional. A command that fails in the file is an error. The file
  may take up to {TIME_LIMIT:g} s to evaluate, and be up to {MAX_FILE_BYTES // 1_000_000} MB in size.
- An empty value means the default. Choices are not case-sensitive, and `yes`, `y` and `1` mean true. A relative path
  starts from the current folder.
- A size may end in `K`, `M`, `G` or `T`, which are powers of 1024 also when they are written as `GB` or `GiB`. A time
  may end in `s`, `m` or `h`. Curly quotes around a value are taken off, with a notice.
- All mistakes are reported together, before anything changes, with exit status 2. A name that does nothing in this lab
  gets a one-line notice, and so does a name in the config file that looks misspelt. In the environment, names that
  other tools use too, such as `OS` and `KUBECONFIG`, get no notice.
- Commands that work on an existing lab, such as `status` and `provision`, use the settings of its last `up`, and name
  any setting that you now give otherwise. They take only `DEVENV_YES`, the settings of `verify`, and those of the
  workload cluster and its image afresh.
- `DEVENV_LAB` (`--lab`) names the lab. `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, in either case, and
  `XDG_CONFIG_HOME` and its siblings have their usual meanings.
- After `eval "$(devenv env)"`, devenv still treats the defaults as defaults, because `DEVENV_DERIVED` marks them.

Below, "address 20" is the subnet's 20th address, and "the train's" is the version that `CAPM3RELEASEBRANCH` picks."""

_PATTERNS = f"""\
## Patterns

- `NODE_<N>_<SETTING>` sets something for one node, counting from 0, as in `NODE_3_BOOT_MODE=legacy`. It works for
  {", ".join(f"`{name}`" for name in NODE_SETTINGS)}.
  `MAC`, the address of the provisioning NIC, and `LABELS`, the labels of the BareMetalHost, exist only in this form.
- `<NAME>_NETWORK_SUBNET_V4` and `<NAME>_NETWORK_SUBNET_V6` are the subnets of a network in `EXTRA_NETWORK_NAMES`, which
  needs at least one. Write the name in capitals, with `_` for `-`.
- `<NAME>_LOCAL_IMAGE` is a folder with a Dockerfile, built to take the place of `<NAME>_IMAGE`. It needs a host lab."""

_IRONIC_OPTIONS = """\
## Ironic's options

```sh
export OS_CONDUCTOR__DEPLOY_CALLBACK_TIMEOUT=60 OS_DEFAULT__DEBUG=true
devenv up         # restarts Ironic
```

`OS_<GROUP>__<OPTION>`, with two underscores, sets any of Ironic's options in any kind of lab. It beats the other
settings and `DEVENV_IRONIC_CONFIG`.

In an embedded lab, Ironic's own parser reads these variables and `DEVENV_IRONIC_CONFIG`, a UTF-8 file, before Ironic is
restarted. Bad syntax, a value of the wrong type or a driver that is not installed ends `up` with status 2. An option
that this release of Ironic does not have gets a notice. A host lab passes the variables on without that check.

A host lab without the Ironic Standalone Operator also passes the following variables of ironic-image to its containers.
A path in them is a path inside the container."""


def page() -> str:
    sections = [_INTRODUCTION]
    for area in Settings.__bases__:
        names = [name for field in area.__annotations__ if not SETTINGS[name := field.upper()].declared.is_computed]
        rows = [_row(name, SETTINGS[name]) for name in names]
        sections += [f"## {area.__doc__}", _table(("Setting", "Default", "Allowed", "Meaning"), rows)]
    computed = [(_code([name]), s.declared.default_in_words) for name, s in SETTINGS.items() if s.declared.is_computed]
    reasons = dict.fromkeys(WITHOUT_EFFECT.values())
    idle = [(_code(name for name, its in WITHOUT_EFFECT.items() if its == reason), reason) for reason in reasons]
    sections += [
        _PATTERNS,
        _IRONIC_OPTIONS,
        fill(_code(PASSED) + ".", 120),
        "## Computed values",
        "`devenv env` prints these variables too, but you cannot set them.",
        _table(("Name", "Always"), computed),
        "## Old names",
        _table(("Old name", "Read as"), [(_code([old]), _code([new])) for old, new in RENAMED.items()]),
        "## Names without effect",
        _table(("Names", "Why"), [*idle, ("Any other `<NAME>_IMAGE`", OTHER_IMAGE)]),
    ]
    return "\n\n".join(sections) + "\n"


def _row(name: str, setting: Setting) -> tuple[str, ...]:
    declared, meaning = setting.declared, f"{setting.declared.meaning}."
    if feature := declared.feature:
        meaning += " Needs a host lab." if declared.is_switch and feature.needs_host_lab else f" For {feature.name}."
    fixed = setting.spell(declared.default)
    return _code([name]), declared.default_in_words or (fixed and _code([fixed])), setting.allowed, meaning


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (heading, ["---"] * len(heading), *rows)
    return "\n".join("| " + " | ".join(_escaped(cell) for cell in line) + " |" for line in lines)


def _escaped(cell: str) -> str:
    return cell if cell.endswith("`") else cell.replace("$", r"\$").replace("<", r"\<")


if __name__ == "__main__":
    print(page(), end="")
