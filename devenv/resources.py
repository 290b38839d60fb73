"""Where the data folders are: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent

PLAYBOOKS = _ROOT / "playbooks"
TEMPLATES = _ROOT / "templates"
VM_SETUP = _ROOT / "vm-setup"
PINS = _PACKAGE / "pins"
