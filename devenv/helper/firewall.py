"""Adds or removes a lab's firewall rules, through playbooks/firewall.yml."""

import contextlib
import json
from pathlib import Path
from typing import Any

from devenv.helper.places import Places
from devenv.helper.playbook import play


def note_of(name: str) -> Path:
    """The file that records a set of rules, since only root can read the firewall itself. A reboot clears both."""
    return Places(name).run.with_name(f"{name}.firewall")


def in_place(lab_id: str) -> dict[str, Any]:
    """A lab's sets of rules, by name."""
    notes = note_of(lab_id).parent.glob(f"{lab_id}-*.firewall")
    return {note.stem: json.loads(note.read_text()) for note in notes}


def main(request: dict[str, Any]) -> None:
    note, wanted = note_of(request["name"]), request["wanted"]
    variables = {**request["rules"], "wanted": wanted, "comment": f"devenv {request['name']}"}
    play("firewall", variables, purpose=f"{'add' if wanted else 'remove'} the firewall rules")
    if wanted:
        note.parent.mkdir(exist_ok=True)
        note.parent.chmod(0o755)
        note.write_text(json.dumps(request["rules"]))
        note.chmod(0o644)
    else:
        note.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # Other labs may still use it.
            note.parent.rmdir()
