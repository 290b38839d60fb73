"""Reading and adjusting copies of Ironic's database and of the simulator's state."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from devenv.backends.files import SECRET, File

# Ironic fails a node that it finds in one of these states as it starts.
IN_MID_STEP = (
    "deploying",
    "cleaning",
    "inspecting",
    "verifying",
    "deleting",
    "adopting",
    "rescuing",
    "unrescuing",
    "servicing",
)
# Ironic gives up on a node, or on its agent, when these times are long past.
TIMED_COLUMNS = "provision_updated_at", "inspection_started_at"
TIMED_KEYS = "agent_last_heartbeat", "last_power_state_change"


@contextlib.contextmanager
def _opened(database: Path) -> Iterator[sqlite3.Connection]:
    """Closing folds the journal into the file."""
    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        yield connection


def schema_of(database: Path) -> str:
    with _opened(database) as connection:
        return str(connection.execute("SELECT version_num FROM alembic_version").fetchone()[0])


def nodes_in_mid_step(database: Path) -> list[str]:
    with _opened(database) as connection:
        rows = connection.execute("SELECT name, provision_state, target_power_state FROM nodes")
        return [name for name, state, power in rows if state in IN_MID_STEP or power]


def move_ironic(database: Path, age: timedelta, old_folder: str, new_folder: str) -> None:
    """To the present, since no time has passed for the nodes, and to the folder of the lab that takes it."""

    def later(time: str | None, separator: str = " ") -> str | None:
        return time and (datetime.fromisoformat(time) + age).isoformat(separator, "microseconds")

    columns = "driver_internal_info", *TIMED_COLUMNS
    with _opened(database) as connection:
        for key, text, *times in connection.execute(f"SELECT id, {', '.join(columns)} FROM nodes").fetchall():
            info = json.loads(text or "{}") or {}
            info |= {name: later(info[name], "T") for name in TIMED_KEYS if name in info}
            if (certificate := str(info.get("agent_verify_ca"))).startswith(f"{old_folder}/"):
                info["agent_verify_ca"] = new_folder + certificate.removeprefix(old_folder)
            update = f"UPDATE nodes SET {', '.join(f'{column} = ?' for column in columns)} WHERE id = ?"
            connection.execute(update, [json.dumps(info), *map(later, times), key])


def move_faults(state: Path, age: timedelta) -> None:
    """Each has as long left as it had."""
    document = json.loads(state.read_bytes())
    for node in document["nodes"].values():
        for fault in node["faults"].values():
            fault["expires"] = fault["expires"] and fault["expires"] + age.total_seconds()
    File(state, json.dumps(document), SECRET).write()
