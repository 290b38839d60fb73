"""The control socket's HTTP interface. Its client is `devenv.fake.control`."""

from collections.abc import Iterable
from pathlib import Path

from aiohttp import web
from pydantic import ValidationError

from devenv.errors import UsageError
from devenv.fake.config import SimulatorConfig, first_problem
from devenv.fake.faults import Fault
from devenv.fake.fleet import Fleet
from devenv.fake.node import Node


class ControlApi:
    def __init__(self, config_file: Path, fleet: Fleet) -> None:
        self._config_file = config_file
        self._fleet = fleet

    def application(self) -> web.Application:
        app = web.Application()
        app.router.add_get("/power", self._power)
        app.router.add_get("/kubelets", self._kubelets)
        app.router.add_post("/reload", self._reload)
        app.router.add_get("/faults", self._list_faults)
        app.router.add_post("/faults", self._add_fault)
        app.router.add_delete("/faults", self._clear_faults)
        return app

    async def _power(self, _request: web.Request) -> web.Response:
        nodes = self._fleet.by_name
        return web.json_response({name: "on" if node.state.powered else "off" for name, node in nodes.items()})

    async def _kubelets(self, _request: web.Request) -> web.Response:
        return web.json_response({name: node.kubelet for name, node in self._fleet.by_name.items()})

    async def _reload(self, _request: web.Request) -> web.Response:
        try:
            config = SimulatorConfig.load(self._config_file)
        except UsageError as error:
            raise web.HTTPBadRequest(text=error.message) from error
        self._fleet.converge(config.nodes)
        return web.json_response({"nodes": len(config.nodes)})

    async def _list_faults(self, _request: web.Request) -> web.Response:
        return _listing(fault for node in self._fleet.by_name.values() for fault in node.faults())

    async def _add_fault(self, request: web.Request) -> web.Response:
        try:
            fault = Fault.model_validate_json(await request.read())
        except ValidationError as error:
            raise web.HTTPBadRequest(text=first_problem(error)) from error
        self._node(fault.node).add_fault(fault)
        return _listing([fault])

    async def _clear_faults(self, request: web.Request) -> web.Response:
        name, kind = request.query.get("node"), request.query.get("kind")
        nodes = self._fleet.by_name.values() if name is None else [self._node(name)]
        cleared = [fault for node in nodes for fault in node.faults() if kind in (None, fault.kind)]
        for fault in cleared:
            self._node(fault.node).clear_fault(fault.kind)
        return _listing(cleared)

    def _node(self, name: str) -> Node:
        if node := self._fleet.by_name.get(name):
            return node
        raise web.HTTPNotFound(text=f"there is no simulated node named {name}")


def _listing(faults: Iterable[Fault]) -> web.Response:
    return web.json_response([fault.model_dump(mode="json") for fault in faults])
