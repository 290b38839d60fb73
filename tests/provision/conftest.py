import functools
import http.server
import threading

import pytest

from tests.provision.clusters import lab_with_key


@pytest.fixture(scope="session")
def fake_lab(tmp_path_factory):
    """Two fake nodes with disks of 1 GiB, and no controllers."""
    with lab_with_key(tmp_path_factory.mktemp("lab"), NODES_PLATFORM="fake", TARGET_NODE_DISK=1) as lab:
        lab.up()
        yield lab


@pytest.fixture
def served(tmp_path):
    """The URL of `tmp_path`."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
