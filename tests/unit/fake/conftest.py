import asyncio

import pytest

from devenv.fake.config import NodeSpec
from devenv.fake.node import Node
from devenv.fake.state import NodeState


@pytest.fixture
def spec():
    return NodeSpec(
        name="node-0",
        uuid="00000000-0000-4000-8000-000000000000",
        vcpus=4,
        memory_mib=2048,
        disks=[{"name": "sda", "size_gib": 50}, {"name": "vda", "size_gib": 8}],
        nics=[
            {"name": "enp1s0", "mac": "52:54:00:00:01:00", "ip": "10.0.0.1"},
            {"name": "enp2s0", "mac": "52:54:00:00:02:00", "ip": "fd00::1"},
        ],
    )


@pytest.fixture
def node(spec):
    return Node(spec, NodeState(), changed=lambda: None, run_agent=lambda *_: asyncio.sleep(0))
