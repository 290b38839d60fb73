"""What each release of the Ironic Standalone Operator understands."""

import re

from devenv.config import Settings
from devenv.errors import UsageError
from devenv.model.trains import Train

# Ironic's releases, besides `latest`, by the operator's minor version.
ACCEPTED = {
    7: ("31.0", "32.0", "33.0"),
    8: ("32.0", "33.0", "34.0"),
    9: ("33.0", "34.0", "35.0"),
    10: ("33.0", "34.0", "35.0", "37.0"),
    11: ("35.0", "37.0", "38.0"),
    12: ("37.0", "38.0", "39.0"),
}
FIRST_WITH_KEEPALIVED_SECTION = 10


def series(settings: Settings) -> int | None:
    """The operator's minor version, where a tag or a branch tells it."""
    names = settings.irsocommit, settings.irsobranch or Train(settings).release("irso").ref
    found = (re.fullmatch(r"(?:v|release-)0\.(\d+)(\.\d+.*)?", name) for name in names)
    return next((int(match[1]) for match in found if match), None)


def ironic_version(settings: Settings) -> str:
    """The release of Ironic to deploy: the user's choice, else the train's, else the oldest that IrSO accepts."""
    minor, wanted = series(settings), Train(settings).irso_ironic_version
    accepted = ("latest", *ACCEPTED.get(minor or 0, ACCEPTED[max(ACCEPTED)]))
    if wanted in accepted or (settings.irso_ironic_version and minor not in ACCEPTED):
        return wanted
    if settings.irso_ironic_version:
        raise UsageError(f"IRSO_IRONIC_VERSION is {wanted}; the operator 0.{minor} allows: {', '.join(accepted)}")
    return accepted[1]
