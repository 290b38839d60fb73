"""All that the guest can reach: Debian's packages, passed on from this machine's mirror, and a folder of files."""

import contextlib
import re
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler

from devenv.backends import network, tools
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.commands import run
from devenv.backends.downloads import download
from devenv.resources import PINS
from tests.support.rig import debian
from tests.support.rig.paths import BUILDS, CHECKOUT
from tests.support.web import serving

LOCKS = CHECKOUT / "requirements/devenv.txt", PINS / "ironic-with-emulators.txt"
TO_BUILD_WITH = "hatchling", "editables", "setuptools", "wheel", "pbr"
TOOLS = "etcd", "kube-apiserver", "kubectl", "kind"


def files():
    """A folder with `python`, which has the packages for the guest's Python, and the `downloads` of devenv's tools."""

    def build(folder):
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--python-version=3.13", f"--dest={folder}/python"]
        for lock in LOCKS:
            # pip would judge the markers by this machine's Python.
            pins = re.sub(r" ; .*(?= \\$)", "", lock.read_text(), flags=re.MULTILINE)
            run([*pip, "--no-deps", "--requirement=/dev/stdin"], stdin=pins, timeout=1800)
        run([*pip, "--only-binary=:all:", *TO_BUILD_WITH])
        for package in (tools.package_by_program()[name] for name in TOOLS):
            download(package.url, folder / "downloads" / f"{package.label}.{package.format}", sha256=package.sha256)

    inputs = fingerprint(*LOCKS, PINS / "tools.toml", *TO_BUILD_WITH)
    return Artifact("the guest's files", BUILDS / f"guest-files-{inputs}", build).ensure()


@contextlib.contextmanager
def serving_packages():
    upstream = debian.mirror().rstrip("/")

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/debian/"):
                return super().do_GET()
            answer = client.get(upstream + self.path.removeprefix("/debian"))
            self.send_response(answer.status_code)
            self.send_header("Content-Length", str(len(answer.content)))
            self.end_headers()
            return self.wfile.write(answer.content)

        def log_message(self, *_):
            pass

    with network.client() as client, serving(partial(Handler, directory=files())) as server:
        yield server


def settings_for(url):
    """The files that point a system to the mirror, by their paths."""
    wheels = f"{url}/python/"
    return {
        "etc/apt/sources.list": f"deb {url}/debian trixie main\n",
        "etc/pip.conf": f"[global]\nno-index = true\nfind-links = {wheels}\ntrusted-host = {url.split('/')[2]}\n",
        "etc/uv/uv.toml": f'no-index = true\nfind-links = ["{wheels}"]\n',
    }
