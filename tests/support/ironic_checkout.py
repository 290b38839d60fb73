"""A checkout of the pinned Ironic, made from its source distribution, which tests may edit."""

import subprocess

from uv import find_uv_bin

from devenv.backends.ironic_environment import pinned_version
from tests.support import widgets

ROOT = "ironic/api/controllers/root.py"


def checkout(parent):
    pip = [find_uv_bin(), "--quiet", "tool", "run", "pip", "--quiet"]
    release = f"ironic=={pinned_version()}"
    subprocess.run([*pip, "download", "--no-deps", "--no-binary=ironic", f"--dest={parent}", release], check=True)
    subprocess.run(["tar", "--no-same-owner", "-xf", *parent.glob("ironic-*.tar.gz")], cwd=parent, check=True)
    folder = parent / f"ironic-{pinned_version()}"
    widgets.git(folder, "init", "--quiet")
    widgets.commit(folder)
    return folder


def describe_as(folder, words):
    """An edit that shows in the answer to GET /."""
    text = widgets.git(folder, "show", f"HEAD:{ROOT}")
    assert "OpenStack Ironic API" in text
    (folder / ROOT).write_text(text.replace("OpenStack Ironic API", words) + "\n")
