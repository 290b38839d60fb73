"""The agents' HTTP interface. All agents share a port, and each agent's paths start with its node's UUID."""

import json

from aiohttp import web

from devenv.fake import commands
from devenv.fake.connections import hang_up, same_secret
from devenv.fake.fleet import Fleet
from devenv.fake.kinds import FaultKind
from devenv.fake.node import Node
from devenv.fake.state import AgentState

# A config drive may have 64 MiB, and comes encoded and in three copies.
LARGEST_REQUEST = 300 * 1024**2


class AgentApi:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    def application(self) -> web.Application:
        app = web.Application(client_max_size=LARGEST_REQUEST)
        app.router.add_get("/{uuid}/v1/commands/", self._list)
        app.router.add_post("/{uuid}/v1/commands/", self._execute)
        app.router.add_get("/{uuid}/v1/commands/{id}", self._show)
        return app

    async def _list(self, request: web.Request) -> web.Response:
        node, agent = self._running_agent(request)
        agent.awaits_ironic = False
        node.changed()
        return web.json_response({"commands": agent.commands})

    async def _show(self, request: web.Request) -> web.Response:
        _, agent = self._running_agent(request)
        for command in agent.commands:
            if command["id"] == request.match_info["id"]:
                return web.json_response(command)
        raise _refusal(web.HTTPNotFound, "No such command")

    async def _execute(self, request: web.Request) -> web.Response:
        content = await request.read()
        node, agent = self._running_agent(request)
        try:
            body = json.loads(content)
            if body["name"] not in commands.COMMANDS:
                raise _refusal(web.HTTPNotFound, f"Unknown command: {body['name']}")
            return web.json_response(commands.execute(node, agent, body["name"], body["params"]))
        except (ValueError, KeyError, TypeError) as error:
            raise _refusal(web.HTTPBadRequest, f"Malformed command: {error!r}") from error

    def _running_agent(self, request: web.Request) -> tuple[Node, AgentState]:
        node = self._fleet.by_uuid.get(request.match_info["uuid"])
        agent = node.state.agent if node else None
        if not node or not agent or not agent.token:
            raise hang_up(request)
        if node.suffers(FaultKind.AGENT_SILENT):
            # Ironic now waits for a heartbeat, which is to come as soon as the fault ends.
            agent.awaits_ironic = True
            node.news.set()
            raise hang_up(request)
        if not same_secret(request.query.get("agent_token", ""), agent.token):
            raise _refusal(web.HTTPUnauthorized, "Token invalid.")
        return node, agent


def _refusal(status: type[web.HTTPClientError], reason: str) -> web.HTTPException:
    return status(text=json.dumps({"faultcode": "Client", "faultstring": reason}), content_type="application/json")
