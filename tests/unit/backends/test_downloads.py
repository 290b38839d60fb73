import hashlib
import random
from http.server import BaseHTTPRequestHandler

import httpx
import pytest

from devenv.backends import network
from devenv.backends.checksums import Checksum, find_checksum
from devenv.backends.downloads import NotPublishedError, download, download_checked_if_possible, exists
from devenv.config import restore
from devenv.core.proxies import using_proxies
from devenv.engine import events, scope
from devenv.errors import DevenvError, InterruptError, UsageError
from devenv.model.lab import LabSpec
from tests.support.web import serving

IMAGE = random.Random(0).randbytes(200_000)
SHA256 = hashlib.sha256(IMAGE).hexdigest()
HALF = len(IMAGE) // 2


class Handler(BaseHTTPRequestHandler):
    """Answers with the server's faults in turn, and then honestly."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Range"]))
        (self.server.faults.pop(0) if self.server.faults else Handler.serve)(self)

    def serve(self, *, content=IMAGE, tag='"one"', limit=None, start=None):
        if start is None:
            start = int(self.headers["Range"][6:-1]) if tag and self.headers["If-Range"] == tag else 0
        headers = {"ETag": tag} if tag else {}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        self.answer(206 if start else 200, headers, content[start:], limit)

    def answer(self, status, headers=(), body=b"", limit=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:limit])

    def log_message(self, *arguments):
        pass


def cut_off(handler):
    handler.serve(limit=HALF)


def answer(*arguments, **options):
    return lambda handler: handler.answer(*arguments, **options)


def serve(**options):
    return lambda handler: handler.serve(**options)


@pytest.fixture
def server():
    with serving(Handler) as server:
        server.faults, server.requests, server.url = [], [], f"{server.base}/disk.img"
        yield server


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The pauses between tries, which are recorded instead of taken."""
    asked, checkpoint = [], scope.checkpoint
    monkeypatch.setattr(scope, "checkpoint", lambda pause=0: asked.append(pause) if pause else checkpoint())
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return asked


@pytest.fixture
def target(tmp_path):
    return tmp_path / "images" / "disk.img"


def ranges(server):
    return [asked for _, asked in server.requests]


def test_reports_bytes_and_leaves_only_the_file(server, target):
    seen = []
    token = scope.CURRENT.set(scope.Scope("fetch", seen.append))
    try:
        download(server.url, target, sha256=SHA256.upper())
    finally:
        scope.CURRENT.reset(token)
    assert list(target.parent.iterdir()) == [target]
    assert target.read_bytes() == IMAGE
    assert seen[-1] == events.Transfer("fetch", "disk.img", len(IMAGE), len(IMAGE))


def test_a_file_that_is_right_is_not_fetched_again(server, target):
    download(server.url, target, sha256=SHA256)
    download(server.url, target, sha256=SHA256)
    assert len(server.requests) == 1


def test_resumes_after_a_cut(server, target):
    server.faults = [cut_off]
    download(server.url, target)
    assert target.read_bytes() == IMAGE
    assert ranges(server) == [None, f"bytes={HALF}-"]


def test_goes_on_as_long_as_it_gets_further(server, target):
    server.faults = [serve(limit=10_000)] * 20
    download(server.url, target)
    assert target.read_bytes() == IMAGE


def test_resumes_after_a_stall(server, target, monkeypatch):
    monkeypatch.setattr(network, "STALL_SECONDS", 1)
    server.faults = [lambda handler: (cut_off(handler), handler.rfile.read())]
    download(server.url, target)
    assert target.read_bytes() == IMAGE
    assert f"bytes={HALF}-" in ranges(server)


def test_half_a_file_is_never_the_file_and_the_next_run_resumes_it(server, target, pauses):
    server.faults = [cut_off, *[answer(503)] * 4]
    with pytest.raises(DevenvError, match="503"):
        download(server.url, target)
    assert pauses == [0.5, 1, 2, 4]
    assert not target.exists()
    download(server.url, target)
    assert target.read_bytes() == IMAGE
    assert ranges(server)[-1] == f"bytes={HALF}-"


def test_a_cancelled_run_stops(server, target):
    cancelled = scope.Scope()
    cancelled.cancelled.set()
    token = scope.CURRENT.set(cancelled)
    try:
        with pytest.raises(InterruptError):
            download(server.url, target)
    finally:
        scope.CURRENT.reset(token)
    assert not target.exists()


@pytest.mark.parametrize(
    "faults",
    [
        pytest.param([cut_off, serve(start=0)], id="ignores the range"),
        pytest.param([cut_off, serve(start=7)], id="resumes elsewhere"),
        pytest.param([cut_off, answer(416)], id="refuses the range"),
        pytest.param([serve(content=bytes(len(IMAGE)), tag='"old"', limit=HALF)], id="the file changed"),
        pytest.param([serve(content=bytes(len(IMAGE)), tag=None, limit=HALF)], id="it changed, and has no tag"),
        pytest.param([serve(content=bytes(len(IMAGE)), tag='"old"', limit=HALF), serve(start=HALF)], id="no If-Range"),
        pytest.param([answer(302, {"Location": "/elsewhere"})], id="redirects"),
    ],
)
def test_the_result_is_whole_even_without_a_checksum(server, target, faults):
    server.faults = faults
    download(server.url, target)
    assert target.read_bytes() == IMAGE


def test_a_damaged_part_is_fetched_again(server, target):
    server.faults = [serve(content=bytes(len(IMAGE)), limit=HALF)]
    download(server.url, target, sha256=SHA256)
    assert target.read_bytes() == IMAGE


def test_wrong_content_is_thrown_away(server, target):
    server.faults = [serve(content=IMAGE[:HALF])] * 2
    with pytest.raises(DevenvError, match=f"wrong checksum.* not {SHA256}"):
        download(server.url, target, sha256=SHA256)
    assert list(target.parent.iterdir()) == []


@pytest.mark.parametrize("status", [403, 429])
def test_waits_as_long_as_a_rate_limit_asks(server, target, pauses, status):
    server.faults = [answer(status, {"Retry-After": 7})]
    download(server.url, target, sha256=SHA256)
    assert pauses == [7]


@pytest.mark.parametrize(
    ("fault", "words"),
    [(answer(429, {"Retry-After": 3600}), "pause of 3600 s"), (answer(403), "403"), (answer(404), "does not exist")],
)
def test_a_lasting_refusal_ends_it_at_once_and_shows_no_secret(server, target, fault, words):
    server.faults = [fault]
    with pytest.raises(DevenvError, match=words) as failure:
        download(server.url.replace("//", "//me:secret@") + "?token=secret", target)
    assert "secret" not in failure.value.message
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "listing",
    [
        f"{SHA256}\n",
        f"{SHA256}  /build/renamed.img\r\n",
        f"{'0' * 64}  disk.img.gz\n{SHA256} *./disk.img\n",
        f"# sums\nMD5 (disk.img) = {'0' * 32}\nSHA256 (other) = {'0' * 64}\nSHA256 (disk.img) = {SHA256.upper()}\n",
    ],
)
def test_reads_bare_gnu_and_bsd_checksums(listing):
    assert find_checksum(listing, "disk.img") == Checksum("sha256", SHA256)


@pytest.mark.parametrize("algorithm", ["md5", "sha256", "sha512"])
def test_checks_against_the_published_checksum(server, target, algorithm):
    listing = answer(200, body=hashlib.new(algorithm, IMAGE).hexdigest().encode())
    server.faults = [listing, serve(content=b"lie"), serve(content=b"lie"), listing]
    with pytest.raises(DevenvError, match=f"wrong checksum: its {algorithm}"):
        download(server.url, target, checksum_url=f"{server.base}/SUMS")
    download(server.url, target, checksum_url=f"{server.base}/SUMS")
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize("listing", ["<html>Sign in</html>", f"{SHA256}  a\n{SHA256}  b\n"])
def test_a_listing_without_the_file_is_an_error(server, target, listing):
    server.faults = [answer(200, body=listing.encode())]
    with pytest.raises(DevenvError, match=r"holds no checksum for disk\.img"):
        download(server.url, target, checksum_url=f"{server.base}/SUMS")


def test_goes_through_the_proxy_until_a_redirect_to_loopback(server, target, monkeypatch):
    monkeypatch.setenv("http_proxy", server.base)
    server.faults = [answer(302, {"Location": server.url})]
    download("http://images.invalid/disk.img", target, sha256=SHA256)
    assert [path for path, _ in server.requests] == ["http://images.invalid/disk.img", "/disk.img"]


@pytest.mark.parametrize(
    ("host", "direct"),
    [
        *((host, True) for host in ("localhost", "[::1]", "172.22.0.2:6180", "[fd55::1]", "a.corp.test", "10.1.2.3")),
        *((host, False) for host in ("images.test", "172.22.1.2", "notcorp.test")),
    ],
)
def test_lab_addresses_and_no_proxy_bypass_the_proxy(host, direct):
    settings = restore({"IP_STACK": "v4v6"}, {"HTTPS_PROXY": "proxy.test:3128", "no_proxy": ".corp.test, 10.0.0.0/8"})
    with using_proxies(LabSpec(settings, "small", "qemu")):
        proxy = network.proxy_for(httpx.URL(f"https://{host}/"))
    assert network.proxy_for(httpx.URL(f"https://{host}/")) is None
    assert proxy == (None if direct else "http://proxy.test:3128")


@pytest.mark.parametrize("spell", [str, lambda path: path.as_uri()])
def test_copies_local_files(tmp_path, target, spell):
    source = tmp_path / "my disk #1.img"
    with pytest.raises(NotPublishedError):
        download(spell(source), target)
    source.write_bytes(IMAGE)
    download(spell(source), target, sha256=SHA256)
    assert target.read_bytes() == source.read_bytes() == IMAGE


def test_refuses_other_protocols(target):
    with pytest.raises(UsageError, match="only http"):
        download("ftp://images.invalid/disk.img", target)


@pytest.mark.parametrize("status", [401, 403, 404])
def test_an_optional_checksum_file_may_be_refused(server, target, status):
    server.faults = [answer(status)]
    download_checked_if_possible(server.url, target, [".sha256"])
    assert target.read_bytes() == IMAGE
    server.faults = [answer(status)]
    assert not exists(server.url)


def test_a_question_is_asked_again_as_a_download_is(server):
    server.faults = [answer(503), answer(429, {"Retry-After": 2})]
    assert exists(server.url)
    assert len(server.requests) == 3
