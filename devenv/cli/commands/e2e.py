"""The commands that run upstream's end-to-end suites."""

import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from devenv.cli import options, output

if TYPE_CHECKING:
    from devenv.documents import SuiteResult


@click.group()
def e2e() -> None:
    """Run a checkout's own end-to-end suite, on a lab that fits it."""


def suite_command(run: Callable[..., "SuiteResult"]) -> click.Command:
    """`run` takes a target, Ginkgo's arguments and the folder for the results."""
    name = run.__name__

    @click.option(
        "--output", "folder", type=click.Path(), help="Where the results go.  [default: $WORKING_DIR/results]"
    )
    @options.json_option
    @click.argument("arguments", metavar="[-- GINKGO_ARGUMENTS...]", nargs=-1)
    @functools.wraps(run)
    def command(target: "options.Target", arguments: tuple[str, ...], folder: str | None, as_json: bool) -> None:
        from pathlib import Path

        result = run(target, arguments, Path(folder) if folder else None)
        (output.print_json if as_json else _print_summary)(result)
        if not result["ok"]:
            sys.exit(1)

    return e2e.command(name)(options.lab_options(command, usual_lab=f"e2e-{name}"))


@click.option("--platform", type=click.Choice(["fake", "libvirt"]), help="What the nodes are.  [default: fake]")
@click.option("--nodes", metavar="N", help="How many specs run at once.  [default: 16 on fake nodes, 2 on VMs]")
@suite_command
def bmo(*given: Any) -> "SuiteResult":
    """Run the suite in BMOPATH against the Bare Metal Operator built from there."""
    from devenv.suites import bmo

    return bmo.run(*given)


@suite_command
def capm3(*given: Any) -> "SuiteResult":
    """Run the suite in CAPM3PATH on a host lab. Choose its specs with `-- --label-filter=LABEL`."""
    from devenv.suites import capm3

    return capm3.run(*given)


def _print_summary(result: "SuiteResult") -> None:
    found: dict[str, list[Any]] = {"passed": [], "left out": [], "failed": []}
    for spec in result["specs"]:
        found[spec["result"]].append(spec)
    if found["passed"]:
        click.secho("\nPassed", fg="green", bold=True)
    for spec in found["passed"]:
        click.echo(f"  {spec['seconds']:4.0f} s  {output.hanging(spec['name'], 10)}")
    for reason in dict.fromkeys(spec["reason"] for spec in found["left out"]):
        click.secho(f"\nLeft out, since {reason}", fg="yellow", bold=True)
        for spec in (spec for spec in found["left out"] if spec["reason"] == reason):
            click.echo(f"  {output.hanging(spec['name'], 2)}")
    for spec in found["failed"]:
        click.secho(f"\nFailed: {spec['name']}", fg="red", bold=True)
        click.echo("\n".join(f"  {line}" for line in spec["reason"].splitlines()[:12]))
    counts = ", ".join(f"{len(found[name])} {name}" for name in ("passed", "failed", "left out"))
    nothing = "" if found["passed"] or found["failed"] else " No spec has run."
    click.echo(f"\n{counts}. The suite ended with status {result['status']} after {result['seconds']:.0f} s.{nothing}")
    click.echo(f"Results: {result['folder']}")
    click.echo(f"`devenv down{output.lab_flag(result['lab'])}` removes the lab.")
