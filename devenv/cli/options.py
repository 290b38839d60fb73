"""Options that several commands share. They reach the command as one `target`."""

import functools
import os
import re
import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from devenv.workflows.target import Target as Target

Command = Callable[..., None]

CLUSTERS = ("embedded", "kind", "minikube", "tilt", "existing")
PHASES = ("prepare", "configure", "launch", "verify")
SETTING_OF = {
    "cluster": "BOOTSTRAP_CLUSTER",
    "nodes": "NUM_NODES",
    "platform": "NODES_PLATFORM",
    "controllers": "DEVENV_CONTROLLERS",
    "isolated": "DEVENV_ISOLATED",
}

SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600}


class Duration(click.ParamType):  # type: ignore[type-arg]
    """A number of seconds."""

    name = "time"

    def __init__(self, least: int = 1) -> None:
        self._least = least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        parts = re.findall(r"([0-9]{1,6})([smh]|$)", text := str(value))
        seconds = sum(int(number) * SECONDS_IN[unit] for number, unit in parts)
        if not parts or "".join(map("".join, parts)) != text or seconds < self._least:
            self.fail(f"{value!r} is not a duration, such as 30s, 5m or 1h", param, ctx)
        return seconds


follow_option = click.option("-f", "--follow", is_flag=True, help="Keep printing what is added, until Ctrl-C.")
since_option = click.option("--since", type=Duration(), help="Only what is newer than this, such as 30s or 5m.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
until_option = click.option("--until", type=click.Choice(PHASES), default=PHASES[-1], help="Stop after this phase.")
yes_option = click.option("--yes", is_flag=True, help="Agree to use an existing cluster, or to wipe real servers.")
recreate_option = click.option("--recreate", is_flag=True, help="Allow changes that destroy a disk, or a host in use.")


def _lab_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from devenv.config.places import state_root

    names = (path.parent.name for path in state_root(os.environ).glob("*/ledger.json"))
    return [name for name in names if name.startswith(typed)]


def lab_options(command: Command, usual_lab: str | None = None) -> Command:
    """--lab, --config, --verbose and --debug. With `usual_lab`, DEVENV_LAB does not count."""
    default = usual_lab or "$DEVENV_LAB or default"

    @click.option("--lab", metavar="NAME", shell_complete=_lab_names, help=f"The lab.  [default: {default}]")
    @click.option("--config", type=click.Path(), help="A shell config file.  [default: $CONFIG or ./config_$USER.sh]")
    @click.option("--verbose", is_flag=True, help="On a terminal, show every step and every check.")
    @click.option("--debug", is_flag=True, help="Show a traceback with an error.")
    @functools.wraps(command)
    def with_target(lab: str | None, config: str | None, verbose: bool, debug: bool, **options: Any) -> None:
        from pathlib import Path

        from devenv.cli.terminal import Terminal
        from devenv.config.places import lab_name
        from devenv.workflows.target import Target

        click.get_current_context().meta["debug"] = debug
        lab = lab or usual_lab
        given = {setting: options.pop(option, None) for option, setting in SETTING_OF.items()}
        flags = {setting: str(value).lower() for setting, value in given.items() if value is not None}
        file, terminal = Path(config) if config else None, Terminal(verbose=verbose)
        target = Target(lab_name(lab, os.environ), file, flags, reporter=terminal)
        click.get_current_context().meta["lab"] = target.lab
        words = ["--lab", lab] * bool(lab) + ["--config", config] * bool(config)
        click.get_current_context().meta["flags"] = "".join(f" {shlex.quote(str(word))}" for word in words)
        command(target=target, **options)

    return with_target


def shape_options(command: Command) -> Command:
    """The options that say what the lab is to be, and `lab_options`. A lab remembers them until `down`."""
    options = [
        click.option("--cluster", type=click.Choice(CLUSTERS, case_sensitive=False), help="Where the lab runs."),
        click.option("--nodes", metavar="N", help="How many nodes.  [default: 2]"),
        click.option("--platform", type=click.Choice(["libvirt", "fake", "baremetal"]), help="What the nodes are."),
        click.option("--controllers", type=click.Choice(["auto", "none", "bmo", "all"]), help="Which controllers run."),
        click.option("--isolated/--no-isolated", default=None, help="Leave the lab no route out."),
    ]
    return functools.reduce(lambda wrapped, option: option(wrapped), reversed(options), lab_options(command))
