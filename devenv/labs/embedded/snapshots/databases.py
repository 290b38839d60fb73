"""Reading and adjusting Ironic's database and the simulator's state."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from devenv.backends.files import SECRET, File
from devenv.errors import DevenvError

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
OF_THE_RUNNING_IRONIC = "conductors", "conductor_hardware_interfaces"


@contextlib.contextmanager
def _opened(database: Path) -> Iterator[sqlite3.Connection]:
    """Closing folds the journal into the file."""
    try:
        with contextlib.closing(sqlite3.connect(database)) as connection, connection:
            connection.execute("PRAGMA synchronous = OFF")
            yield connection
    except sqlite3.Error as error:
        raise DevenvError(f"cannot use {database}: {error}") from error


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


def replace_rows(live: Path, saved: Path) -> bool:
    """Under a running Ironic, in one transaction. False, with nothing done, if Ironic would have to start anew."""
    if schema_of(live) != schema_of(saved) or nodes_in_mid_step(saved):
        return False
    with _opened(live) as connection:
        connection.execute("ATTACH ? AS saved", [str(saved)])
        connection.execute("BEGIN IMMEDIATE")
        if connection.execute("SELECT 1 FROM main.nodes WHERE reservation IS NOT NULL").fetchone():
            return False
        for (table,) in connection.execute("SELECT name FROM main.sqlite_master WHERE type = 'table'").fetchall():
            if table not in OF_THE_RUNNING_IRONIC:
                # By name, since a migration may have left the columns in another order.
                columns = ", ".join(f'"{column[1]}"' for column in connection.execute(f'PRAGMA table_info("{table}")'))
                connection.execute(f'DELETE FROM main."{table}"')
                connection.execute(f'INSERT INTO main."{table}" ({columns}) SELECT {columns} FROM saved."{table}"')
        connection.execute("UPDATE main.nodes SET reservation = NULL")
    return True


def move_faults(state: Path, age: timedelta) -> None:
    """Each has as long left as it had."""
    document = json.loads(state.read_bytes())
    for node in document["nodes"].values():
        for fault in node["faults"].values():
            fault["expires"] = fault["expires"] and fault["expires"] + age.total_seconds()
    File(state, json.dumps(document), SECRET).write()
