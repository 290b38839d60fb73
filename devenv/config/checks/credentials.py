"""Checks that every client and server of the lab will agree on a user name or a password."""

from collections.abc import Iterator

from devenv.config.checks.mistake import Mistake
from devenv.config.settings import Settings

# Python's clients send basic authentication in Latin-1, Go's in UTF-8, and a server can expect only one of the two.
ONLY_ASCII = "allowed: only ASCII characters, because clients do not agree on how to send others"
BCRYPT_LIMIT = 72
TOO_LONG = f"an htpasswd file allows up to {BCRYPT_LIMIT} bytes"


def ironic(s: Settings) -> Iterator[Mistake]:
    if not s.ironic_basic_auth:
        return
    for name, text in ("IRONIC_USERNAME", s.ironic_username), ("IRONIC_PASSWORD", s.ironic_password):
        if text and not text.isascii():
            yield Mistake((name,), ONLY_ASCII)
    if len(s.ironic_password or "") > BCRYPT_LIMIT:
        yield Mistake(("IRONIC_PASSWORD",), TOO_LONG)
