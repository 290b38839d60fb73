"""Agents that write images from a real web server."""

import asyncio
import hashlib
import http.server
import os
from functools import partial
from ipaddress import ip_network
from types import SimpleNamespace

import pytest

from devenv.fake import commands, disks
from devenv.fake.downloads import Downloads
from devenv.fake.node import Node
from devenv.fake.state import AgentState, NodeState
from tests.support.web import serving

IMAGE = b"an image" * 2**18
DIGEST = hashlib.sha256(IMAGE).hexdigest()
RECORD = {"instance_info": {}, "properties": {"root_device": {"name": "/dev/sda"}}}


@pytest.fixture
def server(tmp_path):
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(f"{self.command} {self.path}")

    (tmp_path / "a.img").write_bytes(IMAGE)
    with serving(partial(Handler, directory=tmp_path)) as running:
        running.requests = requests
        yield running


def begin(spec, url, checksum=DIGEST, **info):
    node = Node(spec, NodeState(powered=True, agent=AgentState()), changed=lambda: None, run_agent=None)
    step = {"step": "write_image", "args": {"image_info": {"urls": [url], "checksum": checksum, **info}}}
    commands.execute(node, node.state.agent, "deploy.execute_deploy_step", {"node": RECORD, "step": step})
    return node


def finish(*rounds, network="127.0.0.1/32"):
    """The error of each node. A round is a list of nodes that work at once, or a function to call meanwhile."""

    async def run():
        lab = SimpleNamespace(address="", ironic_url="https://ironic.invalid", networks=[ip_network(network)])
        downloads = Downloads(lab)
        for nodes in rounds:
            if callable(nodes):
                nodes()
            else:
                await asyncio.gather(*(commands.finish(node, node.state.agent, downloads) for node in nodes))
        await downloads.close()

    asyncio.run(run())
    errors = (
        node.state.agent.commands[-1]["command_error"] for nodes in rounds if not callable(nodes) for node in nodes
    )
    return [error and error["details"] for error in errors]


def test_many_nodes_download_an_image_once_and_again_when_it_has_changed(spec, server, tmp_path):
    def replace():
        (tmp_path / "a.img").write_bytes(IMAGE.upper())
        os.utime(tmp_path / "a.img", (1, 1))

    *early, later, last = (begin(spec, f"{server.base}/a.img") for _ in range(6))
    *errors, last_error = finish(early, [later], replace, [last])
    assert errors == [None] * 5
    assert "failed to verify against checksum" in last_error
    assert (later.state.has_image, last.state.has_image) == (True, False)
    assert server.requests.count("GET /a.img") == 2


def test_a_url_outside_the_labs_networks_is_not_contacted(spec, server):
    node = begin(spec, f"{server.base}/absent.img")
    assert finish([node], network="198.18.0.0/16") == [None]
    assert (node.state.has_image, server.requests) == (True, [])


def test_a_redirect_is_not_followed(spec, server, tmp_path):
    (tmp_path / "folder").mkdir()
    assert finish([begin(spec, f"{server.base}/folder")]) == [None]
    assert server.requests == ["HEAD /folder"]


def test_only_a_raw_image_may_be_larger_than_the_memory(spec, server):
    small, url = spec.model_copy(update={"memory_mib": 1}), f"{server.base}/a.img"
    held, streamed = finish([begin(small, url), begin(small, url, disk_format="raw", stream_raw_images=True)])
    assert "No space left" in held
    assert streamed is None


def test_an_image_is_finished_from_the_saved_state(spec, server):
    node = begin(spec, f"{server.base}/a.img")
    node.state = NodeState.model_validate_json(node.state.model_dump_json())
    assert finish([node]) == [None]
    assert (node.state.agent.commands[-1]["command_status"], disks.image_device(node)) == ("SUCCEEDED", "/dev/sda")


def test_cleaning_spares_the_image_on_a_skipped_disk(node):
    node.state.has_image = True  # As an earlier release stored it, without the device.
    disks.erase(node, {"properties": {"skip_block_devices": [{"serial": f"{node.spec.uuid}-0"}]}})
    assert node.state.has_image
    disks.erase(node, {"properties": {"skip_block_devices": [{"name": "/dev/vda"}]}})
    assert not node.state.has_image
