"""The BMCs' HTTP interface: one Redfish service, with a system and a manager for each node."""

import asyncio
import base64
import json
import secrets
from collections.abc import Callable
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from devenv.fake import firmware, hardware_raid
from devenv.fake import redfish_actions as actions
from devenv.fake import redfish_documents as documents
from devenv.fake import redfish_storage as storage
from devenv.fake.config import SimulatorConfig
from devenv.fake.connections import hang_up, same_secret
from devenv.fake.downloads import DownloadError, Downloads
from devenv.fake.errors import BadRequestError
from devenv.fake.faults import injected
from devenv.fake.fleet import Fleet
from devenv.fake.kinds import FaultKind
from devenv.fake.node import Node
from devenv.fake.redfish_documents import (
    BIOS_REGISTRY,
    CHASSIS,
    MANAGERS,
    REGISTRIES,
    ROOT,
    SESSIONS,
    SYSTEMS,
    TASKS,
    UPDATES,
    Json,
)
from devenv.fake.state import StateFile

MOST_SESSIONS = 1024
SYSTEM = SYSTEMS + "/{uuid}"
CONTROLLER = f"{SYSTEM}/Storage/{storage.CONTROLLER}"
OPEN_TO_ALL = {("GET", ROOT), ("POST", SESSIONS)}

DOCUMENTS: dict[str, Callable[[Node], Json]] = {
    SYSTEM: documents.system,
    f"{SYSTEM}/Bios": documents.bios,
    f"{SYSTEM}/Bios/Settings": documents.pending_bios,
    f"{SYSTEM}/SecureBoot": documents.secure_boot,
    f"{SYSTEM}/EthernetInterfaces": documents.interfaces,
    f"{SYSTEM}/Processors": documents.processors,
    f"{SYSTEM}/Processors/CPU": documents.processor,
    f"{SYSTEM}/Storage": storage.controllers,
    CONTROLLER: storage.controller,
    f"{CONTROLLER}/Volumes": storage.volume_collection,
    f"{SYSTEM}/VirtualMedia": documents.drives,
    f"{SYSTEM}/VirtualMedia/Cd": documents.cd_drive,
    MANAGERS + "/{uuid}": documents.manager,
    CHASSIS + "/{uuid}": documents.chassis,
    TASKS + "/{uuid}": documents.update_task,
}
# The members of the collections at these paths.
MEMBERS: dict[str, Callable[[Node], list[Json]]] = {
    f"{SYSTEM}/EthernetInterfaces": documents.each_interface,
    f"{CONTROLLER}/Drives": storage.drives,
    f"{CONTROLLER}/Volumes": storage.volumes,
}
ACTIONS: dict[tuple[str, str], Callable[[Node, Json], None]] = {
    ("PATCH", SYSTEM): actions.set_boot,
    ("POST", f"{SYSTEM}/Actions/ComputerSystem.Reset"): actions.reset,
    ("PATCH", f"{SYSTEM}/Bios/Settings"): actions.set_bios,
    ("POST", f"{SYSTEM}/Bios/Actions/Bios.ResetBios"): actions.reset_bios,
    ("PATCH", f"{SYSTEM}/SecureBoot"): actions.set_secure_boot,
    ("POST", f"{SYSTEM}/VirtualMedia/Cd/Actions/VirtualMedia.EjectMedia"): actions.eject_media,
}


class RedfishApi:
    def __init__(self, config: SimulatorConfig, fleet: Fleet, store: StateFile, downloads: Downloads) -> None:
        self._config = config
        self._fleet = fleet
        self._store = store
        self._downloads = downloads
        self._sessions = store.state.sessions
        self._basic = "Basic " + base64.b64encode(f"{config.username}:{config.password}".encode()).decode()

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard])
        overviews: dict[str, Callable[[], Json]] = {
            ROOT: documents.service_root,
            f"{ROOT}/SessionService": documents.session_service,
            UPDATES: documents.update_service,
            REGISTRIES: lambda: documents.collection(REGISTRIES, "MessageRegistryFile", [BIOS_REGISTRY]),
            f"{REGISTRIES}/{BIOS_REGISTRY}": documents.bios_registry_file,
            f"{REGISTRIES}/{BIOS_REGISTRY}/Registry": documents.bios_registry,
            SESSIONS: lambda: documents.collection(SESSIONS, "Session", self._sessions.values()),
            SYSTEMS: lambda: documents.collection(SYSTEMS, "ComputerSystem", self._fleet.by_uuid),
            MANAGERS: lambda: documents.collection(MANAGERS, "Manager", self._fleet.by_uuid),
            CHASSIS: lambda: documents.collection(CHASSIS, "Chassis", self._fleet.by_uuid),
        }
        routes: list[tuple[str, str, Handler]] = [
            *(("GET", path, partial(self._overview, build)) for path, build in overviews.items()),
            *(("GET", path, partial(self._read, build)) for path, build in DOCUMENTS.items()),
            *((method, path, partial(self._act, action)) for (method, path), action in ACTIONS.items()),
            *(("GET", path + "/{id}", partial(self._read_member, build)) for path, build in MEMBERS.items()),
            ("POST", f"{SYSTEM}/VirtualMedia/Cd/Actions/VirtualMedia.InsertMedia", self._insert_media),
            ("POST", f"{CONTROLLER}/Volumes", self._create_volume),
            ("DELETE", CONTROLLER + "/Volumes/{id}", self._delete_volume),
            ("POST", f"{UPDATES}/Actions/UpdateService.SimpleUpdate", self._update_firmware),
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
        try:
            return await handler(request)
        except BadRequestError as error:
            raise _refusal(web.HTTPBadRequest, str(error)) from error

    async def _overview(self, build: Callable[[], Json], _request: web.Request) -> web.Response:
        return web.json_response(build())

    async def _read(self, build: Callable[[Node], Json], request: web.Request) -> web.Response:
        return web.json_response(build(self._node(request)))

    async def _read_member(self, build: Callable[[Node], list[Json]], request: web.Request) -> web.Response:
        for member in build(self._node(request)):
            if member["Id"] == request.match_info["id"]:
                return web.json_response(member)
        raise _refusal(web.HTTPNotFound, "the collection has no such member")

    async def _act(self, action: Callable[[Node, Json], None], request: web.Request) -> web.Response:
        body = await _body(request)
        node = self._node(request)
        action(node, body)
        node.changed()
        return web.Response(status=204)

    async def _insert_media(self, request: web.Request) -> web.Response:
        url, node = actions.typed(await _body(request), "Image", str), self._node(request)
        try:
            await self._downloads.require(url)
        except DownloadError as error:
            raise BadRequestError(f"Cannot download virtual media: {error}") from error
        node.state.media = url
        node.changed()
        return web.Response(status=204)

    async def _create_volume(self, request: web.Request) -> web.Response:
        body, node = await _body(request), self._node(request)
        volume = storage.create_volume(node, body)
        node.changed()
        return web.json_response(volume, status=201, headers={"Location": volume["@odata.id"]})

    async def _delete_volume(self, request: web.Request) -> web.Response:
        node = self._node(request)
        for volume in node.state.volumes:
            if volume.identity == request.match_info["id"]:
                hardware_raid.delete_volume(node, volume)
                node.changed()
                return web.Response(status=204)
        raise _refusal(web.HTTPNotFound, "there is no such volume")

    async def _update_firmware(self, request: web.Request) -> web.Response:
        """Ironic names the system only if the service has several."""
        body, nodes = await _body(request), self._fleet.by_uuid
        targets = actions.typed(body, "Targets", list) if "Targets" in body else list(nodes)
        node = nodes.get(str(targets[0]).rstrip("/").rpartition("/")[2]) if len(targets) == 1 else None
        if not node:
            raise BadRequestError("Targets must name one system")
        await firmware.update(node, actions.typed(body, "ImageURI", str), self._downloads)
        node.changed()
        task = documents.update_task(node)
        return web.json_response(task, status=202, headers={"Location": task["@odata.id"]})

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
