"""Web servers on loopback."""

import contextlib
import functools
import http.server
import threading


@contextlib.contextmanager
def serving(handler):
    """Yields the server, whose `base` is its URL."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.base = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def serving_folder(folder):
    return serving(functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder))
