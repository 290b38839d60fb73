from typing import TYPE_CHECKING

import click

from devenv.cli import options
from devenv.cli.output import print_json, warn

if TYPE_CHECKING:
    from devenv.phases.target import Target


@click.command("doctor")
@click.argument("node", required=False)
@options.shape_options
@options.json_option
def command(target: "Target", node: str | None, as_json: bool) -> None:
    """Say whether this host is fit for the lab, or why NODE is stuck."""
    from dataclasses import asdict

    from devenv.errors import DevenvError, HostError
    from devenv.phases import sites
    from devenv.phases.converge import Convergence
    from devenv.phases.doctor import chain, fitness
    from devenv.phases.site import Finding
    from devenv.phases.status import SCHEMA

    results: list[Finding] | list[chain.Link]
    if node is None:
        convergence = Convergence.open(target)
        warn(convergence.resolved.notices)
        results = fitness.findings(convergence.site)
    else:
        site = sites.existing_site(target)
        results = list(chain.Chain(site, site.lab.node(node)).follow())

    ok = all(result.ok for result in results)
    if as_json:
        print_json({"schema": SCHEMA, "ok": ok, "links" if node else "findings": [asdict(one) for one in results]})
    else:
        for result in results:
            click.secho(result.describe(), fg="green" if result.ok else "red")
    if not ok:
        raise SystemExit((DevenvError if node else HostError).exit_status)
