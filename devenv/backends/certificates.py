"""Certificate authorities and the certificates they issue. Files that the user supplied are only ever read."""

import datetime
import ipaddress
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.types import CertificateIssuerPrivateKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from devenv.backends.files import SECRET, File
from devenv.engine import Change
from devenv.errors import UsageError

AUTHORITY_DAYS, LEAF_DAYS, RENEWAL_DAYS = 1825, 825, 30
OUR_MARK = x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, "devenv")
_UNUSED_PURPOSES = ("content_commitment", "data_encipherment", "key_agreement", "encipher_only", "decipher_only")


@dataclass(frozen=True)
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
        return host in _hosts(self.load())

    def load(self) -> x509.Certificate:
        try:
            return x509.load_pem_x509_certificate(self.certificate.read_bytes())
        except ValueError as error:
            raise UsageError(f"{self.certificate} is not a PEM certificate") from error


def ensure_authority(pair: KeyPair, name: str) -> Iterator[Change]:
    if not pair.certificate.exists() or (_ours(pair.load()) and (_expiring(pair.load()) or not pair.key.exists())):
        yield Change("create", str(pair.certificate), partial(_issue, pair, None, name))


def ensure_issued(
    pair: KeyPair, issuer: KeyPair, name: str, *, hosts: Sequence[str] = (), group: str = ""
) -> Iterator[Change]:
    """A server's certificate for `hosts`, or a client's for the user `name` in `group`."""
    issue = partial(_issue, pair, issuer, name, hosts, group)
    if not pair.certificate.exists():
        yield Change("create", str(pair.certificate), issue)
    elif _ours(leaf := pair.load()) and (
        _expiring(leaf) or not pair.key.exists() or _hosts(leaf) != set(hosts) or not _signed_by(leaf, issuer)
    ):
        yield Change("update", str(pair.certificate), issue)


def _ours(certificate: x509.Certificate) -> bool:
    return OUR_MARK in list(certificate.subject)


def _expiring(certificate: x509.Certificate) -> bool:
    return certificate.not_valid_after_utc - datetime.datetime.now(datetime.UTC) < datetime.timedelta(RENEWAL_DAYS)


def _signed_by(leaf: x509.Certificate, issuer: KeyPair) -> bool:
    signer = leaf.extensions.get_extension_for_class(x509.AuthorityKeyIdentifier).value.key_identifier
    return bool(issuer.pem) and signer == _key_identifier(issuer.load()).digest


def _key_identifier(certificate: x509.Certificate) -> x509.SubjectKeyIdentifier:
    try:
        return certificate.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
    except x509.ExtensionNotFound:
        return x509.SubjectKeyIdentifier.from_public_key(certificate.public_key())


def _hosts(certificate: x509.Certificate) -> set[str]:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return set()
    return {str(name.value) for name in names}


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _load_key(path: Path) -> CertificateIssuerPrivateKeyTypes:
    try:
        return cast(CertificateIssuerPrivateKeyTypes, serialization.load_pem_private_key(path.read_bytes(), None))
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path} is not a PEM key without a passphrase") from error


def _issue(pair: KeyPair, issuer: KeyPair | None, name: str, hosts: Sequence[str] = (), group: str = "") -> None:
    # An existing key stays, since it may be the user's.
    if not pair.key.exists():
        new = rsa.generate_private_key(65537, 2048) if pair.for_ipxe else ec.generate_private_key(ec.SECP256R1())
        pem = new.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        pair.certificate.unlink(missing_ok=True)
        File(pair.key, pem.decode(), SECRET).write()
    key = _load_key(pair.key)
    groups = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group)] if group else []
    subject = x509.Name([*groups, OUR_MARK, x509.NameAttribute(NameOID.COMMON_NAME, name)])
    now, is_authority = datetime.datetime.now(datetime.UTC), issuer is None
    usage = x509.KeyUsage(
        digital_signature=True,
        key_encipherment=pair.for_ipxe,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        **dict.fromkeys(_UNUSED_PURPOSES, False),
    )
    builder = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer.load().subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(1))  # A guest's clock may be in another time zone.
        .not_valid_after(now + datetime.timedelta(LEAF_DAYS if issuer else AUTHORITY_DAYS))
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
    if issuer:
        signer = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(_key_identifier(issuer.load()))
        purpose = ExtendedKeyUsageOID.SERVER_AUTH if hosts else ExtendedKeyUsageOID.CLIENT_AUTH
        builder = builder.add_extension(signer, critical=False)
        builder = builder.add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)
    if hosts:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(_general_name, hosts)), critical=False)
    certificate = builder.sign(_load_key(issuer.key) if issuer else key, hashes.SHA256())
    File(pair.certificate, certificate.public_bytes(serialization.Encoding.PEM).decode()).write()
