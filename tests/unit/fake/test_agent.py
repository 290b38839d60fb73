"""How an agent recovers when Ironic refuses or drops its calls."""

import asyncio
from types import SimpleNamespace

import pytest

from devenv.fake import agent, boot_media
from devenv.fake.ironic_client import CallFailedError
from devenv.fake.state import AgentState


class UnwillingIronic:
    """Refuses each kind of call with the given statuses first, and never calls the agent back."""

    latency = 0

    def __init__(self, token, refusals, heartbeats):
        self.token, self.refusals, self.heartbeats = token, refusals, heartbeats
        self.calls = []
        self.enough = asyncio.Event()

    def answer(self, call):
        self.calls.append(call)
        if self.refusals.get(call):
            raise CallFailedError("refused", self.refusals[call].pop(0))

    async def look_up(self, macs):
        self.answer("lookup")
        return {"node": {"uuid": "known"}, "config": {"agent_token": self.token, "heartbeat_timeout": 3600}}

    async def report_inspection(self, report):
        self.answer("inspection")

    async def heartbeat(self, *_):
        self.answer("heartbeat")
        if self.calls.count("heartbeat") == self.heartbeats:
            self.enough.set()
            await asyncio.Future()


@pytest.fixture
def calls(node, monkeypatch):
    monkeypatch.setattr(agent, "POWER_ON_LOCK_SECONDS", 0)
    monkeypatch.setattr(agent, "COMMAND_LOCK_SECONDS", 0.0001)

    async def boot_image(*_):
        return boot_media.BootImage(has_agent=True, token="from the image")

    monkeypatch.setattr(boot_media, "boot_image", boot_image)

    async def run(state, ironic):
        config = SimpleNamespace(min_boot_seconds=0, max_boot_seconds=0)
        task = asyncio.create_task(agent.Agent(node, state, config, ironic, downloads=None).run())
        await asyncio.wait_for(ironic.enough.wait(), 60)
        task.cancel()
        return " ".join(ironic.calls)

    return lambda state, token="issued", heartbeats=1, **refusals: asyncio.run(
        run(state, UnwillingIronic(token, refusals, heartbeats))
    )


def test_refused_calls_are_repeated(calls):
    made = calls(AgentState(), lookup=[404, 409, None], inspection=[409])
    assert made == "lookup lookup lookup lookup inspection inspection heartbeat"


def test_a_dropped_heartbeat_is_repeated_but_an_unwanted_report_is_not(calls):
    assert calls(AgentState(), heartbeats=3, inspection=[404]) == "lookup inspection heartbeat heartbeat heartbeat"


def test_an_agent_with_a_token_from_its_image_repeats_an_early_report(calls):
    state = AgentState(boot_image="http://images.invalid/a.iso")
    made = calls(state, token=agent.HIDDEN_TOKEN, heartbeats=3, inspection=[404])
    assert made == "lookup inspection heartbeat inspection heartbeat heartbeat"
    assert state.token == "from the image"


@pytest.mark.parametrize("commands", [[{"command_status": "FAILED"}], []], ids=["its own step", "a step on the BMC"])
def test_after_a_failed_step_an_agent_asks_for_the_token_that_ironic_forgot(calls, commands):
    state = AgentState(ironic_uuid="known", token="old", inspection_due=False, commands=commands)
    assert calls(state, heartbeats=2, heartbeat=[400]) == "heartbeat lookup heartbeat"
    assert state.token == "issued"


def test_a_restored_agent_keeps_its_token(calls):
    assert calls(AgentState(ironic_uuid="known", token="kept", inspection_due=False)) == "heartbeat"
