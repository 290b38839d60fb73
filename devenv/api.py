"""The Python interface. Each method calls the same workflow as the command of its name; see docs/python-api.md."""

import builtins
import contextlib
import functools
import logging
import os
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, ParamSpec, Self, TypedDict, TypeVar, Unpack

from devenv.backends.commands import CommandError
from devenv.config import catalog, places
from devenv.config.retired import RENAMED
from devenv.core import facts
from devenv.documents import (
    CacheContents,
    Diagnosis,
    FaultEntry,
    Faults,
    Labs,
    Plan,
    Pruning,
    Reached,
    Snapshots,
    Status,
    SuiteResult,
    Trace,
)
from devenv.engine import events
from devenv.engine.lines import Lines, describe_check
from devenv.errors import DevenvError, UsageError
from devenv.suites import bmo, capm3
from devenv.workflows import (
    bundle,
    cache,
    console,
    doctor,
    down,
    env,
    fault,
    fetch,
    image,
    ipxe,
    list_labs,
    load,
    logs,
    pivot,
    plan,
    provision,
    reload,
    render,
    restart,
    restore,
    snapshot,
    ssh,
    status,
    trace,
    up,
    verify,
    wait,
)
from devenv.workflows.target import Reporter, Target
from devenv.workload.request import ClusterRequest

Phase = Literal["prepare", "configure", "launch", "verify"]
StrPath = str | os.PathLike[str]
Value = str | int | float | bool | os.PathLike[str]
P = ParamSpec("P")
T = TypeVar("T")
SUITES = {"bmo": bmo.run, "capm3": capm3.run}


class ClusterOptions(TypedDict, total=False):
    """The options of `provision cluster`. `templates` are the files of `--from`."""

    namespace: str
    control_planes: int
    workers: int
    templates: Sequence[StrPath]
    image: StrPath
    fake_api: bool


class _Log(Reporter):
    def __init__(self, lab: str) -> None:
        self._logger = logging.getLogger(f"devenv.{lab}")

    def say(self, text: str) -> None:
        self._logger.info("%s", text)

    def warn(self, notices: Iterable[str]) -> None:
        for notice in notices:
            self._logger.warning("%s", notice)

    @contextlib.contextmanager
    def progress(self) -> Iterator[events.Listener]:
        lines = Lines(self.say)
        yield lambda event: self.warn([event.text]) if isinstance(event, events.Notice) else lines(event)


def _verb(method: Callable[P, T]) -> Callable[P, T]:
    """Like the command line, the API gives a failure of the file system as one of devenv's errors."""

    @functools.wraps(method)
    def explained(*arguments: P.args, **options: P.kwargs) -> T:
        try:
            return method(*arguments, **options)
        except OSError as error:
            raise DevenvError(str(error)) from error

    return explained


class Lab:
    """One lab. As a context manager it runs `up` on entry, and `down` on exit or if that `up` fails midway.

    `name` is what `--lab` takes, and `config` what `--config` takes. The other keywords are settings, such as
    `NUM_NODES=3`. Like the command line's flags they beat the config file and the environment, and the lab remembers
    them until `down`. `environ` takes the place of `os.environ` as a source of settings, and is never changed.

    Every method raises the errors in `devenv.errors`, and reports to the logger `devenv.<name>`.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        config: StrPath | None = None,
        environ: Mapping[str, str] | None = None,
        **settings: Value,
    ) -> None:
        environ = dict(os.environ if environ is None else environ)
        self.name = places.lab_name(name, environ)
        for key in settings:
            if not (setting := catalog.find(RENAMED.get(key, key))) or setting.declared.is_computed:
                raise UsageError(f"{key} is not a setting", hint="docs/settings.md describes every setting.")
        flags = {key: _text(value) for key, value in settings.items()}
        file = Path(config).absolute() if config else None
        self._target = Target(self.name, file, flags, environ, _Log(self.name), "the arguments of Lab")

    def __repr__(self) -> str:
        return f"Lab({self.name!r})"

    def __enter__(self) -> Self:
        was_up = self._is_up()
        try:
            self.up()
        except BaseException:
            if not was_up and self._is_up():
                with contextlib.suppress(DevenvError):  # The failure of `up` is the one to report.
                    self.down()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.down()

    @staticmethod
    @_verb
    def list(environ: Mapping[str, str] | None = None) -> Labs:
        """All of the user's labs."""
        return list_labs.list_labs(os.environ if environ is None else environ)

    @_verb
    def up(
        self,
        *,
        until: Phase = "verify",
        recreate: bool = False,
        yes: bool = False,
        timeline: StrPath | None = None,
        origin: StrPath | None = None,
    ) -> Status:
        """Build the lab, or whatever of it is missing, until every host is available. `origin` is `--from`."""
        drawing, start = (None if path is None else os.fspath(path) for path in (timeline, origin))
        return up.up(self._target, until=until, recreate=recreate, yes=yes, timeline=drawing, origin=start)

    def prepare(self, *, recreate: bool = False) -> Status:
        """Install missing packages, and fill the cache."""
        return self.up(until="prepare", recreate=recreate)

    def configure(self, *, recreate: bool = False) -> Status:
        """Prepare, then make the networks, nodes and BMCs."""
        return self.up(until="configure", recreate=recreate)

    def launch(self, *, recreate: bool = False, yes: bool = False) -> Status:
        """Configure, then start Ironic and Kubernetes, and register the hosts."""
        return self.up(until="launch", recreate=recreate, yes=yes)

    @_verb
    def verify(self, *, cluster: bool = False) -> builtins.list[str]:
        """Check the running lab, and return the checks' names. If any fails, the error says which, and why."""
        checks: builtins.list[events.Checked] = []

        def keep(event: events.Event) -> None:
            if isinstance(event, events.Checked):
                checks.append(event)

        try:
            verify.verify(self._target, keep, cluster=cluster)
        except DevenvError as error:
            error.message += "".join(f"\n  {describe_check(check)}" for check in checks if check.failure)
            raise
        return [check.name for check in checks]

    @_verb
    def restart(self, service: str) -> None:
        """Restart one of the services that `status` lists, and wait until it answers."""
        restart.restart(self._target, service)

    @_verb
    def down(self, *, purge: bool = False) -> None:
        """Remove the lab, with its disks. `purge` also removes its certificates, logs, snapshots and folder."""
        down.down(self._target, purge=purge)

    @_verb
    def reset(self) -> Status:
        """Return to the lab as `up` made it."""
        return restore.reset(self._target)

    @_verb
    def snapshot_save(self, name: str, *, replace: bool = False) -> None:
        """Save the lab's whole state."""
        snapshot.save(self._target, name, replace=replace)

    @_verb
    def snapshot_restore(self, name: str) -> Status:
        """Return to a snapshot. Ironic and the controllers keep the code that they run now."""
        return restore.restore(self._target, name)

    @_verb
    def snapshot_list(self) -> Snapshots:
        """The lab's snapshots, oldest first."""
        return snapshot.listing(self._target)

    @_verb
    def snapshot_delete(self, name: str) -> None:
        """Delete a snapshot."""
        snapshot.delete(self._target, name)

    @_verb
    def snapshot_export(self, name: str, file: StrPath) -> None:
        """Write a snapshot to a file that `up` takes as its `origin`. The file holds the lab's secrets."""
        snapshot.export(self._target, name, Path(file))

    @_verb
    def plan(self, *, until: Phase = "verify", recreate: bool = False) -> Plan:
        """What `up` would change."""
        return plan.plan(self._target, until=until, recreate=recreate)

    @_verb
    def render(self, folder: StrPath) -> builtins.list[Path]:
        """Write the lab's inventory, manifests and configuration files to `folder`, and return their paths."""
        return render.render(self._target, Path(folder))

    @_verb
    def fetch(self, *, update: bool = False) -> None:
        """Fill the cache, so that `up` needs no network. `update` moves on to what branches and tags name now."""
        fetch.fetch(self._target, update=update)

    @_verb
    def cache_list(self) -> CacheContents:
        """The entries of the cache that this lab's settings name, and who uses each."""
        return cache.contents(self._target)

    @_verb
    def cache_prune(self, *, dry_run: bool = False) -> Pruning:
        """Remove from that cache what no lab uses; or, with `dry_run`, only report it."""
        return cache.prune(self._target, dry_run=dry_run)

    @_verb
    def status(self) -> Status:
        """The lab's nodes, clusters, services and endpoints."""
        return status.status(self._target)

    @_verb
    def env(self) -> dict[str, str]:
        """The lab's settings and credentials, as environment variables."""
        return env.env(self._target)

    @_verb
    def exec(
        self, *argv: StrPath, input: str = "", check: bool = True, timeout: float | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Run a command inside the lab, and capture its output. With `check`, a status other than 0 is an error."""
        if not (words := [os.fspath(word) for word in argv]):
            raise UsageError("exec needs a command to run")
        return _capture(words, *env.command(self._target, words), input=input, check=check, timeout=timeout)

    @_verb
    def ssh(
        self, node: str, command: str, *, input: str = "", check: bool = True, timeout: float | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Run a shell command on the system that a node was provisioned with. The rest is as for `exec`."""
        launch = ssh.command(self._target, node, [command])
        return _capture(["ssh", node, command], *launch, input=input, check=check, timeout=timeout)

    @_verb
    def console(self, node: str) -> str:
        """What a VM's serial console has shown."""
        return console.output(self._target, node).decode(errors="replace")

    @_verb
    def logs(self, service: str, *more: str, lines: int | None = None, since: float | None = None) -> str:
        """The logs of services or nodes, merged by time: all, the last `lines` of each, or the last `since` seconds."""
        chosen = logs.sources(load.existing(self._target), [service, *more])
        return logs.Excerpt(chosen, self._target.reporter.warn, since=since).read(lines)

    @_verb
    def wait(self, *nodes: str, state: str, timeout: float = wait.USUAL_SECONDS) -> Reached:
        """Wait until each node's host has reached `state`. It is an error if one fails first, or the seconds pass."""
        return wait.wait(self._target, nodes, state, timeout=timeout)

    @_verb
    def trace(self, node: str, *, since: float | None = None, everything: bool = False) -> Trace:
        """One host's story in the order of time, or that of its last `since` seconds. `everything` is `--all`."""
        return trace.trace(self._target, node, since=since, everything=everything)

    @_verb
    def log_names(self) -> builtins.list[str]:
        """The names that `logs` takes."""
        return [*load.existing(self._target).provider.logs()]

    @_verb
    def bundle(self, file: StrPath) -> None:
        """Write all logs and the lab's state, redacted, to a .tar.gz file."""
        bundle.write(load.existing(self._target), Path(file))

    @_verb
    def doctor(self, node: str | None = None) -> Diagnosis:
        """Whether this host is fit for the lab, or why `node` is stuck. A finding that is not `ok` raises nothing."""
        return doctor.document(doctor.examine(self._target, node), node)

    @_verb
    def reload(self, component: str, *, stop: bool = False) -> None:
        """Restart a controller, or `ironic`, on the code of its checkout. `stop` leaves a controller to you to run."""
        reload.reload(self._target, component, stop=stop)

    @_verb
    def provision_host(self, node: str, image: StrPath | None = None) -> None:
        """Write a disk image to a node, or boot an ISO: a file or a URL. The default is the built-in test image."""
        provision.provision_host(self._target, node, None if image is None else os.fspath(image))

    @_verb
    def deprovision_host(self, node: str) -> None:
        """Wipe a node, and wait until it is available."""
        provision.deprovision_host(self._target, node)

    @_verb
    def provision_cluster(self, name: str | None = None, **options: Unpack[ClusterOptions]) -> Path:
        """Create or change a workload cluster, wait until its machines run, and return the path of its kubeconfig."""
        return provision.provision_cluster(self._target, ClusterRequest(name, **options))

    @_verb
    def render_cluster(
        self, name: str | None = None, **options: Unpack[ClusterOptions]
    ) -> builtins.list[dict[str, Any]]:
        """The Kubernetes objects that `provision_cluster` would apply. The lab need not be running."""
        return provision.cluster_objects(self._target, ClusterRequest(name, **options))

    @_verb
    def deprovision_cluster(self, name: str | None = None, *, namespace: str | None = None) -> None:
        """Delete a workload cluster, and wait until its hosts are available."""
        provision.deprovision_cluster(self._target, name, namespace)

    @_verb
    def pivot(self) -> Status:
        """Move the controllers, Ironic and their objects to the workload cluster, or to a second cluster."""
        return pivot.pivot(self._target)

    @_verb
    def repivot(self) -> Status:
        """Move them back to the cluster that `up` made."""
        return pivot.repivot(self._target)

    @_verb
    def e2e(self, suite: Literal["bmo", "capm3"], *arguments: str, output: StrPath | None = None) -> SuiteResult:
        """Run upstream's suite on this lab, with `arguments` for Ginkgo. A spec that fails raises no error."""
        if suite not in SUITES:
            raise UsageError(f"there is no suite {suite!r}; there are {' and '.join(SUITES)}")
        return SUITES[suite](self._target, arguments, None if output is None else Path(output))

    @_verb
    def build_image(self) -> Path:
        """Build the Kubernetes node image into the cache, and return its path."""
        return image.build(self._target)

    @_verb
    def add_fault(self, node: str, kind: str, *, seconds: float | None = None, times: int | None = None) -> FaultEntry:
        """Give a fake node a fault. It lasts until it is cleared, for `seconds`, or until it has struck `times`."""
        return fault.add(self._target, node, kind, seconds=seconds, times=times)

    @contextlib.contextmanager
    def fault(self, node: str, kind: str, *, seconds: float | None = None, times: int | None = None) -> Iterator[None]:
        """The node has the fault for the length of a `with` block, or less if `seconds` or `times` end it sooner."""
        self.add_fault(node, kind, seconds=seconds, times=times)
        try:
            yield
        finally:
            self.clear_faults(node, kind)

    @_verb
    def faults(self) -> Faults:
        """The faults that are in force."""
        return fault.in_force(self._target)

    @_verb
    def clear_faults(self, node: str | None = None, kind: str | None = None) -> builtins.list[FaultEntry]:
        """End every fault, or those of one node, or one of them, and return those that were ended."""
        return fault.clear(self._target, node, kind)

    @_verb
    def build_ipxe(self) -> Path:
        """Build iPXE into the cache, and return the folder that holds it."""
        return ipxe.build(self._target)

    def _is_up(self) -> bool:
        return facts.is_up(facts.read_ledger(self._target.state_folder))


def _capture(
    words: list[str],
    arguments: Sequence[str],
    variables: Mapping[str, str],
    *,
    input: str,
    check: bool,
    timeout: float | None,
) -> subprocess.CompletedProcess[str]:
    """`words` are the command as the caller knows it."""
    pipe = subprocess.PIPE
    with subprocess.Popen(arguments, env=variables, stdin=pipe, stdout=pipe, stderr=pipe, errors="replace") as child:
        try:
            output, errors = child.communicate(input, timeout)
        except subprocess.TimeoutExpired:
            child.terminate()  # Not a kill, which sudo and the helper could not pass on to the command.
            raise DevenvError(f"{words[0]} did not end in {timeout:g} s") from None
    if check and child.returncode:
        raise CommandError(f"{words[0]} failed with status {child.returncode}:", f"{output}\n{errors}")
    return subprocess.CompletedProcess(words, child.returncode, output, errors)


def _text(value: Value) -> str:
    if not isinstance(value, str | int | float | os.PathLike):
        raise UsageError(f"a setting takes text, a number, a truth value or a path, and not {value!r}")
    return str(value).lower() if isinstance(value, bool) else str(value)
