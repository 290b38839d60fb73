"""What `provision` and `deprovision` share."""

import contextlib
from collections.abc import Iterator, Sequence

from devenv.cli.progress import progress
from devenv.engine import runner
from devenv.engine.ledger import locked
from devenv.engine.steps import Step
from devenv.errors import InterruptError
from devenv.phases.provision import opening
from devenv.phases.site import Site
from devenv.phases.target import Target


@contextlib.contextmanager
def locked_site(target: Target, *, as_wished: bool = False) -> Iterator[Site]:
    """A running lab. `as_wished` adds what the config file and the environment now say about the workload."""
    with locked(target.state_folder):
        yield opening.running_site(target, as_wished=as_wished)


def run(site: Site, steps: Sequence[Step]) -> None:
    try:
        with progress(site.layout.log("devenv")) as listener:
            runner.run(steps, listener)
    except InterruptError as interruption:
        interruption.hint = "The lab goes on with what it was asked. Run the same command to wait for it again."
        raise
