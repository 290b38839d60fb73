"""Reading and making X.509 certificates. The library is slow to import, so `certificates` does that late."""

import datetime
import ipaddress
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, cast

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.types import CertificateIssuerPrivateKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from devenv.backends.files import SECRET, File
from devenv.errors import UsageError

AUTHORITY_DAYS, LEAF_DAYS, RENEWAL_DAYS = 1825, 825, 30
OUR_MARK = x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, "devenv")
_UNUSED = ("content_commitment", "data_encipherment", "key_agreement", "encipher_only", "decipher_only")


class Files(Protocol):
    certificate: Path
    key: Path
    for_ipxe: bool


def hosts_of(certificate: Path) -> set[str]:
    try:
        names = _load(certificate).extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return set()
    return {str(name.value) for name in names}


def is_outdated(certificate: Path, key: Path, issuer: Path | None = None, hosts: Sequence[str] = ()) -> bool:
    """A certificate that devenv did not make is never outdated."""
    if OUR_MARK not in list((found := _load(certificate)).subject):
        return False
    if found.not_valid_after_utc - datetime.datetime.now(datetime.UTC) < datetime.timedelta(RENEWAL_DAYS):
        return True
    return not key.exists() or hosts_of(certificate) != set(hosts) or bool(issuer and not _signed_by(found, issuer))


def _load(certificate: Path) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(certificate.read_bytes())
    except ValueError as error:
        raise UsageError(f"{certificate} is not a PEM certificate") from error


def _signed_by(leaf: x509.Certificate, issuer: Path) -> bool:
    signer = leaf.extensions.get_extension_for_class(x509.AuthorityKeyIdentifier).value.key_identifier
    return issuer.exists() and signer == _key_identifier(_load(issuer)).digest


def _key_identifier(certificate: x509.Certificate) -> x509.SubjectKeyIdentifier:
    try:
        return certificate.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
    except x509.ExtensionNotFound:
        return x509.SubjectKeyIdentifier.from_public_key(certificate.public_key())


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


def issue(pair: Files, issuer: Files | None, name: str, hosts: Sequence[str] = (), group: str = "") -> None:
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
    signs = dict.fromkeys(_UNUSED, False) | dict.fromkeys(["key_cert_sign", "crl_sign"], is_authority)
    usage = x509.KeyUsage(digital_signature=True, key_encipherment=pair.for_ipxe, **signs)
    builder = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(_load(issuer.certificate).subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(1))  # A guest's clock may be in another time zone.
        .not_valid_after(now + datetime.timedelta(LEAF_DAYS if issuer else AUTHORITY_DAYS))
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
    if issuer:
        identifier = _key_identifier(_load(issuer.certificate))
        signer = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(identifier)
        purpose = ExtendedKeyUsageOID.SERVER_AUTH if hosts else ExtendedKeyUsageOID.CLIENT_AUTH
        builder = builder.add_extension(signer, critical=False)
        builder = builder.add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)
    if hosts:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(_general_name, hosts)), critical=False)
    certificate = builder.sign(_load_key(issuer.key) if issuer else key, hashes.SHA256())
    File(pair.certificate, certificate.public_bytes(serialization.Encoding.PEM).decode()).write()
