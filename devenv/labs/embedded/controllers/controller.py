"""One controller: its steps from source to running process, and what `status` says about it."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from ipaddress import ip_address

from devenv.backends import git, machine
from devenv.backends.certificates import KeyPair, ensure_issued
from devenv.backends.files import ensure_written
from devenv.backends.kube import Object
from devenv.components.controllers import clusterctl, diagnostics, expansion, neighbours
from devenv.components.controllers.parsing import EarlierManifest, ParsedManifest
from devenv.components.controllers.process import Process, ensure_no_handover, is_ready
from devenv.components.controllers.programs import choose_program
from devenv.components.controllers.sources import Checkouts, Source
from devenv.components.prepare import SLOW_NETWORK_SECONDS
from devenv.config.values import url_host
from devenv.core import Check, InContext, Probe, Steps, Transport, facts
from devenv.documents import ControllerStatus
from devenv.engine import A_DAY, NotYetError, Record, Step, Wait, Work, planned, scope
from devenv.labs.embedded.control_plane import ApiServer, authority_of
from devenv.labs.embedded.controllers.diagnostics import port_fact
from devenv.labs.embedded.controllers.objects import Installation
from devenv.labs.embedded.controllers.record import StartRecord, relay_of
from devenv.labs.embedded.controllers.tokens import Token
from devenv.model.controllers import BMO, BMO_TUNING, CERTIFICATES, Controller, Ports
from devenv.model.controllers_manifest import CRD

LOOPBACK = "127.0.0.1"


@dataclass
class EmbeddedController(InContext):
    transport: Transport
    management: ApiServer
    controller: Controller
    checkouts: Checkouts = git.Checkout
    is_reload: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.name = self.controller.name
        self.source = Source(self.context, self.controller, self.checkouts)
        self.program = choose_program(self.source)
        self.services = self.management.services
        self._folder = self.layout.controller(self.name)
        self._ports = Ports.of(self.controller)
        self._record = StartRecord.read(self._folder)
        self._parsed = ParsedManifest(self.source, lambda: self._variables)
        self._installation = Installation(self.management.kubernetes, self._folder)
        self._keeps_code = self.context.keeps_code and self._keep_code()

    def _keep_code(self) -> bool:
        """Go by the manifest and the build that were last started, if the cache still has them."""
        if not (self._record and self.source.kind == "checkout" and (key := self._installation.origin)):
            return False
        as_of = self.program.last_built or self._record.checkout_revision
        source = Source(self.context, self.controller, self.checkouts, as_of=as_of)
        program, parsed = choose_program(source), EarlierManifest(source, key, self._record.variables)
        if is_kept := program.is_fetched and parsed.is_fetched:
            self.source, self.program, self._parsed = source, program, parsed
        return is_kept

    @property
    def was_started(self) -> bool:
        return self._record is not None

    def validate(self) -> None:
        self.source.validate()
        self.program.validate()

    def steps(self) -> Iterator[Step]:
        name = self.name
        cached = partial(Step, phase="prepare", needs=(Steps.CLONES,), timeout=SLOW_NETWORK_SECONDS)
        yield cached(f"{name}-manifest", work=self._parsed.ensure_fetched)
        build = self.program.ensure_renewed if self.is_reload else self.program.ensure_fetched
        yield cached(f"{name}-program", work=build)
        needs = [Steps.KUBERNETES, f"{name}-manifest"]
        if self.was_started:  # If a rebuild fails, the old process keeps its old CRDs.
            needs.append(f"{name}-program")
        elif self.controller is not BMO:  # The hosts wait for BMO alone, so the API server works on its CRDs first.
            needs.append(f"{BMO.name}-objects")
        after = Steps.CONTROLLER_REMOVAL, Steps.TARGET
        yield Step(f"{name}-objects", "launch", self._objects, tuple(needs), A_DAY, after=after)
        needs = [f"{name}-program", *(f"{other}-objects" for other in (name, *self.controller.watches))]
        if self.controller is BMO:
            needs.append(Steps.UNENROLL)
        yield Step(name, "launch", self._ensure_running, tuple(needs))

    def work_to_stop(self) -> dict[str, Callable[[], Work]]:
        """By the step's name. Nothing is built, but the API gets the CRDs that the user's own build will expect."""
        name, manifest = self.name, self._parsed.ensure_fetched
        return {f"{name}-manifest": manifest, f"{name}-objects": self._objects, name: self._ensure_handed_over}

    def is_ready(self) -> bool:
        if (record := self._record) is None:
            raise NotYetError("it has not been started")
        is_ready(self.transport, self.controller, record.ready_path)
        if record.has_webhooks:
            authority = authority_of(self.layout).certificate
            with self.transport.http(self._webhook_origin(LOOPBACK), authority=authority) as client:
                client.get("/")
        return True

    def check(self) -> Check:
        return Check(f"{self.name} is ready, and so are its webhooks", self.is_ready)

    def probe(self) -> Probe:
        answers = self.transport.answers(f"http://127.0.0.1:{self._ports.health}/")
        return Probe(self.name, answers, self.transport.through, self.check().name)

    def api_versions(self) -> dict[str, list[str]]:
        """By the name of each of its CRDs."""
        crds = self._parsed.manifest.of_kind(CRD)
        return {crd["metadata"]["name"]: [version["name"] for version in crd["spec"]["versions"]] for crd in crds}

    def inventory_entry(self) -> Object | None:
        """What `clusterctl init` would have recorded. BMO is no provider, and so has none."""
        if not (self.controller.provider and self._parsed.is_fetched):
            return None
        return clusterctl.inventory_entry(
            self.controller.provider, self._parsed.manifest.namespace, self.source.version
        )

    def revision(self) -> str:
        checkout = self.source.checkout if self.source.kind == "checkout" else None
        return f"{self.program.revision} {self._checkout_revision} {checkout and neighbours.revision(checkout.folder)}"

    def status(self) -> ControllerStatus:
        running, source = self.services.is_running(self.name), self.source.describe()
        status = ControllerStatus(name=self.name, running=running, source=source, version="", metrics=None, pprof=None)
        if (record := self._record) is None:
            return status
        if running and (port := self.ledger.get(port_fact(self.controller))):
            arguments = self.services.arguments_of(self.name)
            status["metrics"], status["pprof"] = diagnostics.addresses(self.controller, port, arguments)
        status.update({"source": record.source, "version": record.version})
        status.update({"commit": record.commit, "dirty": record.dirty, "binary_sha256": record.binary_sha256})
        status["changed"] = bool(self._what_changed)
        return status

    def warnings(self) -> Iterator[str]:
        yield from self.source.warnings()
        if self.services.is_running(relay_of(self.name)):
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
        return self.source.checkout_revision if self.source.kind == "checkout" else ""

    def _webhook_origin(self, host: str) -> str:
        return f"https://{url_host(ip_address(host))}:{self._ports.webhook}"

    @cached_property
    def _variables(self) -> Mapping[str, str]:
        """A reload or a restore keeps the feature flags of `up`, which may have run in another shell."""
        if self._record and self.context.keeps_code:
            return self._record.variables
        earlier = self._record.variables if self._record and self.is_reload else {}
        return earlier | expansion.clusterctl_variables(self.settings)

    @cached_property
    def _process(self) -> Process:
        manifest, tunable = self._parsed.manifest, BMO_TUNING if self.controller is BMO else ()
        tuning = {name: value for name in tunable if (value := self._variables.get(name))}
        return Process(self.context, self.controller, manifest, self.program.executable(manifest.command), tuning)

    @cached_property
    def _has_same_objects(self) -> bool:
        """Then a reload need not ask Kubernetes anything."""
        return self.is_reload and self._installation.is_of(self._parsed)

    def _objects(self) -> Work:
        if not self._parsed.is_fetched:
            yield planned(f"{self.name}'s CRDs, roles and webhooks")
        elif not self._has_same_objects:
            origin, authority = self._webhook_origin(self.management.webhook_host), authority_of(self.layout).pem
            yield from self._installation.ensure_applied(self._parsed, origin, authority)

    def _ensure_running(self) -> Work:
        services, name = self.services, self.name
        if not (self._parsed.is_fetched and self.program.is_fetched):
            yield planned(f"service {name}", "update" if services.is_running(name) else "create")
            return
        yield Record(self.ledger.set, facts.HAD_CONTROLLERS, True)
        yield Record(self.source.record)
        yield Record(self.program.record)
        pair = KeyPair.named(self._folder / CERTIFICATES, "tls")
        # During a pivot, the workload cluster calls the webhooks too.
        hosts = [LOOPBACK, *([str(self.lab.external_subnets[0].gateway)] if self.lab.has_vms else [])]
        yield from ensure_issued(pair, authority_of(self.layout), name, hosts=hosts)
        token = Token(self.management.kubernetes, self.layout, self._parsed.manifest, self._folder)
        if not self._has_same_objects:
            yield from token.ensure_issued()
        kubeconfig = self.management.kubeconfig(self._folder / "kubeconfig", {"token": token.text})
        inputs = [pair.pem, self.program.revision, self._parsed.key]
        service = self._process.service(f"{self.lab.ironic_origin}/v1/", [kubeconfig], inputs)
        if self.context.keeps_code and services.is_running(relay_of(name)):
            yield from ensure_written(service.files)
            yield Record(scope.notice, f"restart the {name} that you run, since it remembers the lab as it was")
            return
        yield from services.ensure_removed(relay_of(name))
        yield from ensure_no_handover(self._folder)
        yield from self._process.ensure_running(services, service, anew=self.is_reload)
        yield Record(self._write_record)
        yield Wait(services.wait, name, f"{name} to be ready", self.is_ready)

    def _write_record(self) -> None:
        checkout = self.source.checkout
        record = StartRecord(
            source=self.program.describe(),
            release=self.source.version if self.source.kind == "release" else "",
            commit=checkout.commit if checkout else "",
            dirty=bool(checkout and checkout.is_dirty),
            binary_sha256=self._binary_sha256(),
            program_revision=self.program.revision,
            checkout_revision=self._checkout_revision,
            variables={**self._parsed.variables, **self._process.tuning},
            ready_path=self._parsed.manifest.ready_path,
            has_webhooks=self._parsed.manifest.has_webhooks,
        )
        if self._keeps_code and self._record:
            record = replace(record, commit=self._record.commit, dirty=self._record.dirty)
        if record != self._record:
            record.file(self._folder).write()
        self._record = record

    def _binary_sha256(self) -> str:
        earlier, program = None if self.is_reload else self._record, self.program
        if earlier and (earlier.source, earlier.program_revision) == (program.describe(), program.revision):
            return earlier.binary_sha256
        with self._process.executable.path.open("rb") as binary:
            return hashlib.file_digest(binary, "sha256").hexdigest()

    def _ensure_handed_over(self) -> Work:
        services, ports = self.services, list[int]()
        while len(ports) < 3:
            ports.append(machine.free_port(avoid=ports))
        outside = Ports(*ports)
        forward = {"port": self._ports.webhook, "sides": ["lab"], "to": ["127.0.0.1", outside.webhook]}
        addresses = sorted({LOOPBACK, self.management.webhook_host})
        request = {"forwards": [forward | {"address": address} for address in addresses], "towards": "host"}
        ironic = self.management.namespaces.endpoints()["ironic"]
        yield from self._process.ensure_handed_over(services, f"{ironic}/v1/", outside)
        relay = services.of_helper(relay_of(self.name), "gateway", request, on_host_network=True)
        yield from services.ensure_running(relay)
        listens = partial(self.transport.listens, "tcp", self._ports.webhook)
        yield Wait(services.wait, relay.name, "the way out for webhook calls", listens)
