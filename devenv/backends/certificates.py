"""Certificate authorities and the certificates they issue. Files that the user supplied are only ever read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from devenv.engine import Change


@dataclass
class KeyPair:
    certificate: Path
    key: Path
    for_ipxe: bool = False  # iPXE knows only RSA, and uses the key itself to agree on a secret.

    @classmethod
    def named(cls, folder: Path, name: str) -> "KeyPair":
        return cls(folder / f"{name}.crt", folder / f"{name}.key")

    @property
    def pem(self) -> str:
        """The certificate's text, which is empty in a plan that has yet to issue the certificate."""
        return self.certificate.read_text() if self.certificate.exists() else ""

    def covers(self, host: str) -> bool:
        from devenv.backends import x509

        return host in x509.hosts_of(self.certificate)


def ensure_authority(pair: KeyPair, name: str) -> Iterator[Change]:
    return ensure_issued(pair, None, name)


def ensure_issued(
    pair: KeyPair, issuer: KeyPair | None, name: str, *, hosts: Sequence[str] = (), group: str = ""
) -> Iterator[Change]:
    """A server's certificate for `hosts`, a client's for the user `name` in `group`, or without `issuer` a CA's."""
    from devenv.backends import x509

    exists = pair.certificate.exists()
    if not exists or x509.is_outdated(pair.certificate, pair.key, issuer.certificate if issuer else None, hosts):
        issue = partial(x509.issue, pair, issuer, name, hosts, group)
        yield Change("update" if exists and issuer else "create", str(pair.certificate), issue)
