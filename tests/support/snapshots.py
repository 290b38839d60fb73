"""Looking into a lab's snapshots, and changing them as time or damage would."""

import contextlib
import json
import sqlite3
import subprocess
from datetime import datetime, timedelta

from devenv.backends.snapshots.store import Store
from devenv.model.layout import Layout


def store_of(lab):
    return Store(Layout(lab.working_dir))


def used_bytes(*folders):
    present = [folder for folder in folders if folder.exists()]
    return int(subprocess.check_output(["du", "-scB1", *present]).split()[-2])


@contextlib.contextmanager
def edited(lab, name):
    """The manifest, which is saved afterwards with the right checksum."""
    snapshot = store_of(lab).load(name)
    yield snapshot
    store_of(lab).save(name, snapshot)


def backdate(lab, name, age=timedelta(days=7)):
    """As if the snapshot had been saved that long ago. Times in Kubernetes are the caller's to change beforehand."""
    chunks, folder = store_of(lab).chunks, lab.folder / f"backdated-{name}"
    with edited(lab, name) as snapshot:
        chunks.unpack(snapshot.working_folder, folder)
        with contextlib.closing(sqlite3.connect(folder / "services/ironic/ironic.sqlite")) as database, database:
            earlier = f"'-{age.total_seconds()} seconds'"
            for table, columns in ("nodes", "provision_updated_at inspection_started_at"), ("conductors", ""):
                for column in "updated_at", *columns.split():
                    database.execute(f"UPDATE {table} SET {column} = datetime({column}, {earlier}) || '.000000'")
            for key, text in database.execute("SELECT id, driver_internal_info FROM nodes").fetchall():
                info = json.loads(text)
                for time in info.keys() & {"agent_last_heartbeat", "last_power_state_change"}:
                    info[time] = (datetime.fromisoformat(info[time]) - age).isoformat()
                database.execute("UPDATE nodes SET driver_internal_info = ? WHERE id = ?", [json.dumps(info), key])
        state = json.loads((path := folder / "services/simulator/state.json").read_text())
        for fault in (fault for node in state["nodes"].values() for fault in node["faults"].values()):
            fault["expires"] = fault["expires"] and fault["expires"] - age.total_seconds()
        path.write_text(json.dumps(state))
        snapshot.working_folder = chunks.pack(folder)
        snapshot.saved_at -= age


def inspections(lab):
    """When each node in Ironic was last inspected."""
    return {node.name: node["inspection_finished_at"] for node in lab.ironic().nodes(details=True)}


def footprint(lab):
    """The lab's processes and files, without the logs, which have bounds of their own."""
    first = lab.first_process()
    listing = ["find", lab.working_dir, lab.run_folder(), "-name", "logs", "-prune", "-o", "-print"]
    files = subprocess.run(listing, capture_output=True, text=True).stdout.splitlines()
    return (
        len(first.children(recursive=True)),
        len(files),
        used_bytes(*set(lab.working_dir.iterdir()) - {lab.working_dir / "logs"}),
    )
