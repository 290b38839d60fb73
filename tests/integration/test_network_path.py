"""The probe, the downloads and the registry client behind a company's proxy, which opens TLS with a CA of its own.

The proxy is on loopback, and answers for every name itself.
"""

import hashlib
import json
import ssl
import time
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

from devenv.backends import clusterctl, commands
from devenv.backends.certificates import KeyPair, ensure_authority, ensure_issued
from devenv.backends.downloads import download
from devenv.backends.registry import Registry
from devenv.backends.tools import tool
from devenv.core.proxies import using_proxies
from devenv.errors import DevenvError
from devenv.labs.embedded.controllers.registry_probe import out_of_reach
from devenv.workflows import load
from devenv.workflows.target import Target
from tests.support.labs import CACHE, Lab
from tests.support.web import serving

NAMES = ["github.com", "api.github.com", "storage.example.test", "registry.example.test"]
RELEASE = "https://github.com/kubernetes-sigs/cluster-api/releases/download/v1.14.0/clusterctl-linux-amd64"
MANIFEST = json.dumps({"schemaVersion": 2, "config": {}, "layers": []}).encode()
TOKEN = "ghp_0123456789"


class Proxy(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        try:
            with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
                Proxy(inner, self.client_address, self.server)
        except OSError:
            self.close_connection = True

    def do_GET(self):
        host, token = self.headers["Host"], self.headers["Authorization"]
        self.server.seen.append((host, token))
        time.sleep(self.server.delay)
        if "/manifests/" in self.path and self.server.failures:
            self.server.failures -= 1
            self.answer(429)
        elif token not in (None, f"Bearer {TOKEN}"):
            self.answer(401)
        elif host == "github.com":
            self.answer(302, Location="https://storage.example.test/file")
        elif host == "api.github.com":
            asset = {"name": "clusterctl-linux-amd64", "digest": f"sha256:{hashlib.sha256(MANIFEST).hexdigest()}"}
            self.answer(200 if token else 403, json.dumps({"assets": [asset]}).encode())
        else:
            self.answer(200, MANIFEST, **{"Content-Type": "application/vnd.oci.image.manifest.v1+json"})

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def proxy(tmp_path, monkeypatch):
    tool("crane", CACHE).ensure()
    authority, pair = KeyPair.named(tmp_path, "ca"), KeyPair.named(tmp_path, "proxy")
    for work in (
        lambda: ensure_authority(authority, "Company CA"),
        lambda: ensure_issued(pair, authority, "p", hosts=NAMES),
    ):
        for change in work():
            change.apply()
    for name in "http_proxy", "https_proxy", "all_proxy", "no_proxy", "github_token", "ssl_cert_file":
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with serving(Proxy) as server:
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(pair.certificate, pair.key)
        server.seen, server.delay, server.failures = [], 0, 0
        monkeypatch.setenv("all_proxy", server.base)
        with commands.adding(variables := {"SSL_CERT_FILE": str(authority.certificate)}):
            server.variables = variables
            yield server


def probe():
    source = SimpleNamespace(image="registry.example.test/metal3-io/bmo:v1", url=RELEASE, is_fetched=False)
    return out_of_reach([SimpleNamespace(source=source, program=SimpleNamespace(is_fetched=False))])


def test_all_three_trust_the_same_ca_take_the_same_proxy_and_try_again(proxy, tmp_path):
    assert probe() == []
    download(RELEASE, tmp_path / "file")
    proxy.failures = 4
    digest = Registry(CACHE, "linux/amd64").digest("registry.example.test/metal3-io/bmo:v1")
    assert (digest, proxy.failures) == (f"sha256:{hashlib.sha256(MANIFEST).hexdigest()}", 0)


def test_the_probe_says_that_a_ca_is_not_trusted(proxy):
    del proxy.variables["SSL_CERT_FILE"]
    assert ["CERTIFICATE_VERIFY_FAILED" in reason for reason in probe()] == [True, True]


def test_a_slow_network_is_in_reach(proxy):
    proxy.delay = 4.5
    assert probe() == []


def test_the_token_lifts_the_rate_limit_and_goes_only_to_github(proxy, tmp_path):
    program = clusterctl.program(tmp_path, "v0.0.0", RELEASE, None)
    with pytest.raises(DevenvError, match="403") as refusal:
        program.ensure()
    assert "GITHUB_TOKEN" in refusal.value.hint
    assert "CLUSTERCTL_SHA256" in refusal.value.hint
    proxy.variables["GITHUB_TOKEN"] = TOKEN
    proxy.seen.clear()
    assert program.ensure().read_bytes() == MANIFEST
    sent = f"Bearer {TOKEN}"
    assert proxy.seen == [("api.github.com", sent), ("github.com", sent), ("storage.example.test", None)]


def test_a_token_that_github_refuses_does_no_harm(proxy, tmp_path):
    proxy.variables["GITHUB_TOKEN"] = "expired"
    download(RELEASE, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == MANIFEST


def test_a_token_in_the_config_file_is_neither_stored_nor_shown(tmp_path):
    lab = Lab(tmp_path, GITHUB_TOKEN=TOKEN)
    assembly, resolved = load.wanted(Target("test", lab.config, environ=lab.environment))
    with using_proxies(assembly.lab):
        assert commands.environment()["GITHUB_TOKEN"] == TOKEN
    assert TOKEN not in f"{resolved.saved} {resolved.notices} {assembly.settings!r} {lab.run('env').stdout}"
