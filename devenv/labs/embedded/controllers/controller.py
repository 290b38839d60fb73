"""One controller: its steps from source to running process, and what `status` says about it."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from devenv.backends import machine
from devenv.backends.files import absent, written
from devenv.engine import scope
from devenv.engine.steps import Change, Confirm, Step, Work, planned
from devenv.engine.waiting import NotYetError
from devenv.model.controllers import BMO, BMO_TUNING, CERTIFICATES, Controller
from devenv.phases.controllers import expansion
from devenv.phases.controllers.outside_a_pod import Ports
from devenv.phases.controllers.parsing import ParsedManifest
from devenv.phases.controllers.programs import choose_program
from devenv.phases.controllers.sources import Source
from devenv.phases.embedded import control_plane
from devenv.phases.embedded.controllers.invocation import Invocation
from devenv.phases.embedded.controllers.objects import Installation
from devenv.phases.embedded.controllers.record import Record, folder_of
from devenv.phases.embedded.controllers.tokens import Token
from devenv.phases.prepare import SLOW_NETWORK_SECONDS

if TYPE_CHECKING:
    from devenv.phases.embedded.site import EmbeddedSite


def relay_of(name: str) -> str:
    """The service that carries webhook calls out of the lab, to a controller that the user runs."""
    return f"{name}-webhooks"


class Process:
    def __init__(self, site: "EmbeddedSite", controller: Controller, *, is_reload: bool = False) -> None:
        self.name = controller.name
        self.source = Source(site, controller)
        self.program = choose_program(site, self.source)
        self._site = site
        self._controller = controller
        self._folder = folder_of(site.layout, self.name)
        self._ports = Ports.of(controller)
        self._record = Record.read(self._folder)
        self._installation = Installation(site, self._folder)
        self._is_reload = is_reload

    @property
    def was_started(self) -> bool:
        return self._record is not None

    def refuse(self) -> None:
        self.source.refuse()
        self.program.refuse()

    def steps(self) -> Iterator[Step]:
        name = self.name
        cached = partial(Step, phase="prepare", needs=("clones",), timeout=SLOW_NETWORK_SECONDS)
        yield cached(f"{name}-manifest", work=self._manifest_fetched)
        yield cached(f"{name}-program", work=self.program.renewed if self._is_reload else self.program.fetched)
        # If a rebuild fails, the old process keeps its old CRDs.
        needs = "kubernetes", "controller-removal", f"{name}-manifest", *[f"{name}-program"] * self.was_started
        yield Step(f"{name}-objects", "launch", self._objects, needs)
        needs = f"{name}-program", *(f"{other}-objects" for other in (name, *self._controller.watches))
        yield Step(name, "launch", self._running, (*needs, *["withdrawal"] * (self._controller is BMO)))

    def steps_to_stop(self) -> Iterator[Step]:
        """Nothing is built, but the API gets the CRDs that the user's own build will expect."""
        yield from (step for step in self.steps() if step.name in (f"{self.name}-manifest", f"{self.name}-objects"))
        yield Step(self.name, "launch", self._handed_over, (f"{self.name}-objects",))

    def is_ready(self) -> bool:
        if (record := self._record) is None:
            raise NotYetError("it has not been started")
        with self._site.http(f"http://127.0.0.1:{self._ports.health}") as client:
            if not (answer := client.get(record.ready_path)).is_success:
                raise NotYetError(f"{record.ready_path} answers {answer.status_code}")
        if record.has_webhooks:
            authority = control_plane.authority_of(self._site).certificate
            with self._site.http(self._webhook_origin, authority=authority) as client:
                client.get("/")
        return True

    def revision(self) -> str:
        return f"{self.program.revision} {self._checkout_revision}"

    def status(self) -> dict[str, Any]:
        entry = {"name": self.name, "running": self._site.services.is_running(self.name)}
        if (record := self._record) is None:
            return entry | {"source": self.source.describe(), "version": ""}
        details = {key: getattr(record, key) for key in ("source", "version", "commit", "dirty", "binary_sha256")}
        return entry | details | {"changed": bool(self._what_changed)}

    def warnings(self) -> Iterator[str]:
        yield from self.source.warnings()
        if self._site.services.is_running(relay_of(self.name)):
            yield f"{self.name} is yours to run, with {self._folder / 'run'}, until `devenv reload {self.name}`"
        elif self._what_changed:
            yield f"{self.name}'s {self._what_changed} has changed since it started: run `devenv reload {self.name}`"

    @property
    def _what_changed(self) -> str:
        if self._record and self._record.checkout_revision != self._checkout_revision:
            return "checkout"
        return "binary" if self._record and self._record.program_revision != self.program.revision else ""

    @property
    def _checkout_revision(self) -> str:
        return self.source.checkout.revision() if self.source.kind == "checkout" and self.source.checkout else ""

    @property
    def _webhook_origin(self) -> str:
        return f"https://127.0.0.1:{self._ports.webhook}"

    @cached_property
    def _variables(self) -> Mapping[str, str]:
        """A reload keeps the feature flags of `up`, which may have run in another shell."""
        earlier = self._record.variables if self._record and self._is_reload else {}
        return earlier | expansion.clusterctl_variables(self._site.settings)

    @cached_property
    def _parsed(self) -> ParsedManifest:
        return ParsedManifest(self._site, self.source, self._variables)

    @property
    def _is_parsed(self) -> bool:
        return self.source.is_fetched and self._parsed.artifact.ready

    @cached_property
    def _invocation(self) -> Invocation:
        manifest = self._parsed.manifest
        tunable = BMO_TUNING if self._controller is BMO else ()
        tuning = {name: value for name in tunable if (value := self._variables.get(name))}
        executable = self.program.executable(manifest.command)
        return Invocation(self._site, self._controller, manifest, executable, self._folder, tuning)

    @cached_property
    def _has_same_objects(self) -> bool:
        """Then a reload need not ask Kubernetes anything."""
        return self._is_reload and self._installation.is_of(self._parsed)

    def _manifest_fetched(self) -> Work:
        yield from self.source.fetched()
        if not self._is_parsed:
            yield Change("create", f"{self.name}'s objects in the cache", lambda: self._parsed.manifest)

    def _objects(self) -> Work:
        if not self._is_parsed:
            yield planned(f"{self.name}'s CRDs, roles and webhooks")
        elif not self._has_same_objects:
            yield from self._installation.applied(self._parsed, self._webhook_origin)

    def _running(self) -> Work:
        from devenv.backends.certificates import KeyPair, issued

        services, name = self._site.services, self.name
        if not (self._is_parsed and self.program.is_fetched):
            yield planned(f"service {name}", "update" if services.is_running(name) else "create")
            return
        yield Confirm(self.source.record)
        yield Confirm(self.program.record)
        pair = KeyPair.named(self._folder / CERTIFICATES, "tls")
        yield from issued(pair, control_plane.authority_of(self._site), name, hosts=["127.0.0.1"])
        token = Token(self._site, self._parsed.manifest, self._folder)
        if not self._has_same_objects:
            yield from token.issued()
        kubeconfig = control_plane.kubeconfig(self._site, self._folder / "kubeconfig", {"token": token.text})
        service = self._invocation.service([pair.pem, self.program.revision, self._parsed.key])
        service = replace(service, files=[kubeconfig, *service.files])
        yield from services.removed(relay_of(name))
        yield from absent([self._folder / "run", self._folder / "run.json"])
        if self._is_reload:
            yield from written(service.files)
            yield Change("update", f"service {name}", partial(services.restart, service))
        else:
            yield from services.running(service)
        yield Confirm(self._write_record)
        yield Confirm(partial(services.wait, name, f"{name} to be ready", self.is_ready))

    def _write_record(self) -> None:
        checkout = self.source.checkout
        record = Record(
            source=self.program.describe(),
            release=self.source.version if self.source.kind == "release" else "",
            commit=checkout.commit if checkout else "",
            dirty=bool(checkout and checkout.is_dirty),
            binary_sha256=self._binary_sha256(),
            program_revision=self.program.revision,
            checkout_revision=self._checkout_revision,
            variables=self._parsed.variables | self._invocation.tuning,
            ready_path=self._parsed.manifest.ready_path,
            has_webhooks=self._parsed.manifest.has_webhooks,
        )
        if record != self._record:
            record.file(self._folder).write()
        self._record = record

    def _binary_sha256(self) -> str:
        earlier, program = None if self._is_reload else self._record, self.program
        if earlier and (earlier.source, earlier.program_revision) == (program.describe(), program.revision):
            return earlier.binary_sha256
        with self._invocation.executable.path.open("rb") as binary:
            return hashlib.file_digest(binary, "sha256").hexdigest()

    def _handed_over(self) -> Work:
        services, ports = self._site.services, list[int]()
        while len(ports) < 3:
            ports.append(machine.free_port(avoid=ports))
        outside = Ports(*ports)
        script, data = self._invocation.files_for_outside(outside)
        forward = {"port": self._ports.webhook, "sides": ["lab"], "to": ["127.0.0.1", outside.webhook]}
        request = {"forwards": [forward], "towards": "host"}
        yield from written([script, data])
        yield from services.removed(self.name)
        yield from services.running(services.of_helper(relay_of(self.name), "gateway", request, on_host_network=True))
        yield Confirm(partial(services.wait, relay_of(self.name), "the way out for webhook calls", self._relay_listens))
        scope.notice(f"run it yourself with {script.path}; {data.path.name} beside it has the same for a debugger")

    def _relay_listens(self) -> bool:
        return bool(self._site.run(["ss", "--no-header", "--listening", "--tcp", f"sport = :{self._ports.webhook}"]))
