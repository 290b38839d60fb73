"""The BMCs' HTTP interface: one Redfish service, with a system and a manager for each node."""

import asyncio
import base64
import json
import secrets
from collections.abc import Callable
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from devenv.fake import redfish_actions as actions
from devenv.fake import redfish_documents as documents
from devenv.fake.config import SimulatorConfig
from devenv.fake.connections import hang_up, same_secret
from devenv.fake.faults import injected
from devenv.fake.fleet import Fleet
from devenv.fake.kinds import FaultKind
from devenv.fake.node import Node
from devenv.fake.redfish_documents import CHASSIS, MANAGERS, ROOT, SESSIONS, SYSTEMS, Json
from devenv.fake.state import StateFile

MOST_SESSIONS = 1024
SYSTEM = SYSTEMS + "/{uuid}"
OPEN_TO_ALL = {("GET", ROOT), ("POST", SESSIONS)}

DOCUMENTS: dict[str, Callable[[Node], Json]] = {
    SYSTEM: documents.system,
    f"{SYSTEM}/Bios": documents.bios,
    f"{SYSTEM}/Bios/Settings": documents.pending_bios,
    f"{SYSTEM}/SecureBoot": documents.secure_boot,
    f"{SYSTEM}/EthernetInterfaces": documents.interfaces,
    f"{SYSTEM}/Storage": documents.storage,
    f"{SYSTEM}/VirtualMedia": documents.drives,
    f"{SYSTEM}/VirtualMedia/Cd": documents.cd_drive,
    MANAGERS + "/{uuid}": documents.manager,
    CHASSIS + "/{uuid}": documents.chassis,
}
ACTIONS: dict[tuple[str, str], Callable[[Node, Json], None]] = {
    ("PATCH", SYSTEM): actions.set_boot,
    ("POST", f"{SYSTEM}/Actions/ComputerSystem.Reset"): actions.reset,
    ("PATCH", f"{SYSTEM}/Bios/Settings"): actions.set_bios,
    ("POST", f"{SYSTEM}/Bios/Actions/Bios.ResetBios"): actions.reset_bios,
    ("PATCH", f"{SYSTEM}/SecureBoot"): actions.set_secure_boot,
    ("POST", f"{SYSTEM}/VirtualMedia/Cd/Actions/VirtualMedia.InsertMedia"): actions.insert_media,
    ("POST", f"{SYSTEM}/VirtualMedia/Cd/Actions/VirtualMedia.EjectMedia"): actions.eject_media,
}


class RedfishApi:
    def __init__(self, config: SimulatorConfig, fleet: Fleet, store: StateFile) -> None:
        self._config = config
        self._fleet = fleet
        self._store = store
        self._sessions = store.state.sessions
        self._basic = "Basic " + base64.b64encode(f"{config.username}:{config.password}".encode()).decode()

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard])
        overviews: dict[str, Callable[[], Json]] = {
            ROOT: documents.service_root,
            f"{ROOT}/SessionService": documents.session_service,
            SESSIONS: lambda: documents.collection(SESSIONS, "Session", self._sessions.values()),
            SYSTEMS: lambda: documents.collection(SYSTEMS, "ComputerSystem", self._fleet.by_uuid),
            MANAGERS: lambda: documents.collection(MANAGERS, "Manager", self._fleet.by_uuid),
            CHASSIS: lambda: documents.collection(CHASSIS, "Chassis", self._fleet.by_uuid),
        }
        routes: list[tuple[str, str, Handler]] = [
            *(("GET", path, partial(self._overview, build)) for path, build in overviews.items()),
            *(("GET", path, partial(self._read, build)) for path, build in DOCUMENTS.items()),
            *((method, path, partial(self._act, action)) for (method, path), action in ACTIONS.items()),
            ("GET", SYSTEM + "/EthernetInterfaces/{nic}", self._read_interface),
            ("POST", SESSIONS, self._log_in),
            ("GET", SESSIONS + "/{id}", self._read_session),
            ("DELETE", SESSIONS + "/{id}", self._log_out),
        ]
        for method, path, handler in routes:
            for spelling in (path, f"{path}/"):
                app.router.add_route(method, spelling, handler)
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if node := self._fleet.by_uuid.get(request.match_info.get("uuid", "")):
            if node.suffers(FaultKind.BMC_DOWN):
                raise hang_up(request)
            if slow := node.suffers(FaultKind.BMC_SLOW):
                await asyncio.sleep(slow.delay)
            if node.suffers(FaultKind.BMC_UNAUTHORIZED):
                raise _refusal(web.HTTPUnauthorized, injected(FaultKind.BMC_UNAUTHORIZED))
        if not (
            (request.method, request.path.rstrip("/")) in OPEN_TO_ALL
            or request.headers.get("X-Auth-Token") in self._sessions
            or same_secret(request.headers.get("Authorization", ""), self._basic)
        ):
            raise _refusal(web.HTTPUnauthorized, "wrong or missing credentials")
        return await handler(request)

    async def _overview(self, build: Callable[[], Json], _request: web.Request) -> web.Response:
        return web.json_response(build())

    async def _read(self, build: Callable[[Node], Json], request: web.Request) -> web.Response:
        return web.json_response(build(self._node(request)))

    async def _read_interface(self, request: web.Request) -> web.Response:
        node = self._node(request)
        for nic in node.spec.nics:
            if nic.name == request.match_info["nic"]:
                return web.json_response(documents.interface(node, nic))
        raise _refusal(web.HTTPNotFound, "there is no such interface")

    async def _act(self, action: Callable[[Node, Json], None], request: web.Request) -> web.Response:
        body = await _body(request)
        node = self._node(request)
        try:
            action(node, body)
        except actions.BadRequestError as error:
            raise _refusal(web.HTTPBadRequest, str(error)) from error
        node.changed()
        return web.Response(status=204)

    async def _log_in(self, request: web.Request) -> web.Response:
        body = await _body(request)
        known_user = body.get("UserName") == self._config.username
        if not (known_user and same_secret(str(body.get("Password", "")), self._config.password)):
            raise _refusal(web.HTTPUnauthorized, "wrong user name or password")
        token, identity = secrets.token_urlsafe(), secrets.token_hex(8)
        self._sessions[token] = identity
        if len(self._sessions) > MOST_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        self._store.changed()
        headers = {"X-Auth-Token": token, "Location": f"{SESSIONS}/{identity}"}
        return web.json_response(self._session(identity), status=201, headers=headers)

    async def _read_session(self, request: web.Request) -> web.Response:
        return web.json_response(self._session(self._sessions[self._session_token(request)]))

    async def _log_out(self, request: web.Request) -> web.Response:
        del self._sessions[self._session_token(request)]
        self._store.changed()
        return web.Response(status=204)

    def _session(self, identity: str) -> Json:
        return documents.resource(f"{SESSIONS}/{identity}", "Session", UserName=self._config.username)

    def _session_token(self, request: web.Request) -> str:
        for token, identity in self._sessions.items():
            if identity == request.match_info["id"]:
                return token
        raise _refusal(web.HTTPNotFound, "there is no such session")

    def _node(self, request: web.Request) -> Node:
        if node := self._fleet.by_uuid.get(request.match_info["uuid"]):
            return node
        raise _refusal(web.HTTPNotFound, "there is no such system")


async def _body(request: web.Request) -> Json:
    try:
        body = json.loads(await request.read() or "{}")
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise _refusal(web.HTTPBadRequest, "the body must be a JSON object")
    return body


def _refusal(status: type[web.HTTPClientError], reason: str) -> web.HTTPException:
    error = {"error": {"code": "Base.1.0.GeneralError", "message": reason}}
    challenge = {"WWW-Authenticate": 'Basic realm="Redfish"'} if status is web.HTTPUnauthorized else None
    return status(text=json.dumps(error), content_type="application/json", headers=challenge)
