"""Runs Ironic as the `ironic` command does, with the same arguments, and spares it work that a lab does not need.

Ironic's own Python runs this file. Set DEVENV_IRONIC_TUNING=false for stock behaviour.
"""

import functools
import hashlib
import os
import sys
import threading
from importlib.metadata import entry_points


def remember_password_hashes():
    """Ironic names a BMC's cached session by a slow hash of its password, and computes it anew for every operation."""
    compute = hashlib.pbkdf2_hmac
    remembered = functools.lru_cache(maxsize=4096)(compute)
    one_at_a_time = threading.Lock()  # Or every node of the first batch would compute the same hash.

    @functools.wraps(compute)
    def pbkdf2_hmac(*arguments, **options):
        if options or not all(isinstance(argument, (str, bytes, int)) for argument in arguments):
            return compute(*arguments, **options)
        with one_at_a_time:
            return remembered(*arguments)

    hashlib.pbkdf2_hmac = pbkdf2_hmac


# Not under the guard below: Ironic may serve from a spawned process, which imports this file but does not run it.
if os.environ.get("DEVENV_IRONIC_TUNING", "true").lower() != "false":
    remember_password_hashes()

if __name__ == "__main__":
    (command,) = entry_points(group="console_scripts", name="ironic")
    sys.exit(command.load()())
