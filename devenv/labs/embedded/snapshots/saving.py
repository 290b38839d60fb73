"""Saving: the lab pauses while its files are copied, and runs on while the copies are stored."""

import shutil
import time
import uuid
from pathlib import Path

import psutil

from devenv.backends.files import PRIVATE
from devenv.components.enrollment.via_ironic import CRD
from devenv.components.nodes.fake import SIMULATOR, SimulatedNodes
from devenv.core import facts, kinds
from devenv.engine import Question, scope, wait_for
from devenv.engine.modes import make_folder
from devenv.labs.embedded.snapshots import databases, state
from devenv.labs.embedded.snapshots.base import OnEmbeddedLab
from devenv.labs.embedded.snapshots.vms import VmStates
from devenv.model.snapshot import Snapshot, Vm

SECONDS_TO_SETTLE = 20
SHARED_MEMORY = Path("/dev/shm")


class Saving(OnEmbeddedLab):
    is_durable = True

    def save(self, name: str) -> None:
        if self.vms:
            self.vms.require_one_file_system()
        self.claim_store()
        patience = time.monotonic() + SECONDS_TO_SETTLE
        try:
            snapshot = wait_for("Ironic to end a step", lambda: self._copy(patience), timeout=3600, interval=0.5)
            stored_versions = Question(self._stored_versions, 600)
            self._store(snapshot)
            snapshot.stored_versions = stored_versions.answer()
            self.store.save(name, snapshot, durable=self.is_durable)
        finally:
            self.remove_scratch()
            self.store.tidy()

    def _copy(self, patience: float) -> Snapshot | None:
        """None, until `patience` ends, while Ironic is in a step that it could not resume."""
        self.remove_scratch()
        make_folder(self.scratch, PRIVATE)
        snapshot = self._described()
        # The simulator must answer, and changes nothing of note while Ironic is paused.
        with self.services.paused([name for name in self.stateful_services() if name != SIMULATOR]):
            paused_at = time.monotonic()
            if isinstance(platform := self.assembly.platform, SimulatedNodes):
                platform.control.reload()  # It then writes its state.
            for entries in state.OF_THE_WORKING_FOLDER, state.OF_IRONIC, self.kubeconfigs():
                entries.copy(self.layout.root, self.scratch)
            if busy := databases.nodes_in_mid_step(self.scratch / state.IRONIC_DATABASE):
                if time.monotonic() < patience:
                    return None
                scope.notice(
                    f"Ironic is at work on {len(busy)} nodes, such as {busy[0]}; a restore will find them failed"
                )
            if self.vms:
                snapshot.vms = self._save_vms(self.vms)
        scope.activity(f"the lab was paused for {time.monotonic() - paused_at:.2f} s")
        return snapshot

    def _save_vms(self, vms: VmStates) -> dict[str, Vm]:
        return vms.save(self.scratch, self.sandbox_scratch)

    def _described(self) -> Snapshot:
        ledger = self.ledger
        return Snapshot(
            seed=self.lab.seed,
            label=self.assembly.context.label,
            working_dir=str(self.layout.root),
            settings=self.shape(ledger.get(facts.SETTINGS)),
            facts={fact.name: ledger.get(fact) for fact in (*state.FACTS, facts.PORTS) if ledger.has(fact)},
            kubernetes=self.provider.control_plane.kubernetes.request("GET", "/version")["gitVersion"],
        )

    def _store(self, snapshot: Snapshot) -> None:
        chunks, layers = self.store.chunks, self.store.layers
        snapshot.ironic_schema = databases.schema_of(self.scratch / state.IRONIC_DATABASE)
        snapshot.working_folder = chunks.pack(self.scratch)
        snapshot.sandbox = chunks.pack(self.sandbox_scratch)
        known = {name: digest for other in self.store.readable().values() for name, digest in other.layers.items()}
        for layer in (layer for vm in snapshot.vms.values() for layer in layers.chain(vm.layer)):
            snapshot.layers[layer] = known.get(layer) or layers.digest(layer)

    def _stored_versions(self) -> dict[str, list[str]]:
        found = self.kubernetes.items(*CRD)
        return {crd["metadata"]["name"]: crd["status"].get("storedVersions") or [] for crd in found}


class SavingNewLab(Saving):
    """`up` waits for this, so it does not wait for the disk, and makes use of the VMs' being idle."""

    is_durable = False

    def _save_vms(self, vms: VmStates) -> dict[str, Vm]:
        # libvirt waits until what it has written is on the disk, which takes four times as long as the writing.
        if sum(node.memory_mib for node in self.lab.nodes) * 2**20 < _room_in_memory():
            self.sandbox_scratch = SHARED_MEMORY / f"devenv-{uuid.uuid4().hex}"
            self.ledger.claim(kinds.PATH, self.sandbox_scratch)
            self.sandbox_scratch.mkdir(PRIVATE)
        return vms.save_idle(self.scratch, self.sandbox_scratch)


def _room_in_memory() -> float:
    if not SHARED_MEMORY.is_dir():
        return 0
    return min(shutil.disk_usage(SHARED_MEMORY).free, psutil.virtual_memory().available / 2)
