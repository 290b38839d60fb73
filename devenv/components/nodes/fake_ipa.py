"""The files of upstream's fake nodes: sushy-tools' fake driver, which tells fake-IPA when a node is powered on."""

from pathlib import Path
from typing import Any

from devenv.backends.files import SECRET, File
from devenv.backends.templates import render
from devenv.components.nodes import bmc
from devenv.config.values import url_host
from devenv.core import Context
from devenv.core.credentials import htpasswd_line
from devenv.model.fake import AGENT_PORT, simulated
from devenv.model.lab import LabSpec
from devenv.model.nodes import REDFISH_PORT


def folder(lab: LabSpec) -> Path:
    return lab.layout.root / "fake-ipa"


def agents_origin(lab: LabSpec) -> str:
    return f"http://{url_host(lab.bmc_host)}:{AGENT_PORT}"


def systems(lab: LabSpec) -> list[dict[str, Any]]:
    return [
        {
            "uuid": node.uuid,
            "name": node.name,
            "power_state": "Off",
            "external_notifier": True,
            "nics": [nic.model_dump() for nic in simulated(lab, node).nics],
        }
        for node in lab.nodes
    ]


def sushy_files(context: Context, seen_at: Path) -> list[File]:
    """`seen_at` is the folder's path for the emulator, which may be in a container."""
    lab, settings, home = context.lab, context.settings, bmc.sushy_folder(context.lab)
    config = render(
        "sushy-fake.conf", lab=lab, port=REDFISH_PORT, folder=seen_at, agents=agents_origin(lab), systems=systems(lab)
    )
    htpasswd = htpasswd_line(settings.bmc_username, settings.bmc_password, context.lab_id)
    return [File(home / "conf.py", config), File(home / "htpasswd", htpasswd, SECRET)]


def config(lab: LabSpec, authority: str | Path) -> File:
    """`authority` is where fake-IPA finds Ironic's CA."""
    return File(folder(lab) / "config.py", render("fake-ipa.conf", lab=lab, port=AGENT_PORT, authority=authority))
