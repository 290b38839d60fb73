import subprocess

import pytest

from devenv.backends.certificates import KeyPair, ensure_authority, ensure_issued
from devenv.errors import UsageError


def converge(changes):
    return [change.apply() or change.action for change in changes]


def openssl(*arguments):
    subprocess.run(["openssl", *arguments], check=True, capture_output=True)


def users_own(pair):
    openssl(
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=mine",
        "-keyout",
        pair.key,
        "-out",
        pair.certificate,
    )


@pytest.fixture
def pairs(tmp_path):
    return KeyPair.named(tmp_path, "ca"), KeyPair.named(tmp_path, "server")


def test_a_certificate_is_issued_once_and_again_when_its_names_or_issuer_change(pairs):
    ca, server = pairs
    assert converge(ensure_authority(ca, "CA")) + converge(ensure_issued(server, ca, "s", hosts=["10.0.0.2"])) == [
        "create",
        "create",
    ]
    assert converge(ensure_authority(ca, "CA")) + converge(ensure_issued(server, ca, "s", hosts=["10.0.0.2"])) == []
    assert converge(ensure_issued(server, ca, "s", hosts=["fd00::2"])) == ["update"]
    ca.key.unlink()
    assert converge(ensure_authority(ca, "CA")) + converge(ensure_issued(server, ca, "s", hosts=["fd00::2"])) == [
        "create",
        "update",
    ]
    openssl("verify", "-x509_strict", "-CAfile", ca.certificate, "-verify_ip", "fd00::2", server.certificate)
    assert server.key.stat().st_mode & 0o777 == 0o600


def test_the_users_authority_signs_and_the_users_certificate_stays(pairs):
    ca, server = pairs
    users_own(ca)
    assert converge(ensure_authority(ca, "CA")) + converge(ensure_issued(server, ca, "s", hosts=["lab"])) == ["create"]
    openssl("verify", "-CAfile", ca.certificate, server.certificate)
    users_own(server)
    assert converge(ensure_issued(server, ca, "s", hosts=["other"])) == []


def test_a_file_that_is_no_certificate_is_named(pairs):
    pairs[0].certificate.write_text("hello")
    with pytest.raises(UsageError, match=r"ca\.crt is not a PEM certificate"):
        converge(ensure_authority(pairs[0], "CA"))
