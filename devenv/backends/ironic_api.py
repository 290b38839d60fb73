"""The few calls that devenv makes to Ironic."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import httpx

from devenv.engine import NotYetError, wait_for
from devenv.errors import DevenvError

IronicNode = dict[str, Any]

VERSION_HEADER, VERSION = "X-OpenStack-Ironic-API-Version", "1.81"
STATE_FIELDS = (
    *("name", "uuid", "provision_state", "target_provision_state", "provision_updated_at", "power_state"),
    *("last_error", "reservation", "maintenance", "instance_uuid"),
)
BUSY = (httpx.codes.CONFLICT, httpx.codes.SERVICE_UNAVAILABLE)
ALREADY_DONE = ("already exists", "while it is in state")
SECONDS_FOR_A_CHANGE = 120


class IronicError(DevenvError):
    def __init__(self, response: httpx.Response) -> None:
        request, self.status = response.request, response.status_code
        super().__init__(f"Ironic refused {request.method} {request.url.path} ({self.status}): {response.text}")
        self.is_busy = (self.status in BUSY and "already exists" not in response.text) or "is locked" in response.text
        self.refuses_the_client = self.status in (httpx.codes.BAD_REQUEST, httpx.codes.UNAUTHORIZED)
        is_gone = (request.method, self.status) == ("DELETE", httpx.codes.NOT_FOUND)
        self.refuses_a_repeat = is_gone or any(words in response.text for words in ALREADY_DONE)


class IronicApi:
    """`connect` is called at the first request, since Ironic's certificate may not exist until then."""

    def __init__(self, connect: Callable[[], httpx.Client]) -> None:
        self._client = functools.cache(connect)

    def is_ready(self) -> bool:
        """Whether a conductor has registered its drivers."""
        return bool(self._request("GET", "drivers")["drivers"])

    def nodes(self, more_fields: Sequence[str] = (), *, after: str = "") -> dict[str, IronicNode]:
        """The nodes by name, oldest first. With `after`, only nodes newer than the node that has this UUID."""
        nodes: list[IronicNode] = []
        query = {"fields": ",".join([*STATE_FIELDS, *more_fields])} | ({"marker": after} if after else {})
        # Ironic pages its lists, and its links name an address that we may not be able to reach.
        while True:
            page = self._request("GET", "nodes", params=query)
            nodes += page["nodes"]
            if not page.get("next") or not page["nodes"]:
                return {node["name"] or node["uuid"]: node for node in nodes}
            query["marker"] = nodes[-1]["uuid"]

    def nodes_in_reach(self, *more_fields: str) -> dict[str, IronicNode]:
        """The nodes, or none while Ironic is down or has yet to restart with a new scheme or password."""
        try:
            return self.nodes(more_fields)
        except NotYetError:
            return {}
        except IronicError as error:
            if not error.refuses_the_client:
                raise
            return {}

    def node(self, node: str) -> IronicNode:
        return dict(self._request("GET", f"nodes/{node}"))

    def port_addresses(self, node: str) -> set[str]:
        return {port["address"] for port in self._request("GET", f"nodes/{node}/ports")["ports"]}

    def create_node(self, description: IronicNode) -> None:
        self._when_free("POST", "nodes", description)

    def create_port(self, node_uuid: str, mac: str) -> None:
        self._when_free("POST", "ports", {"node_uuid": node_uuid, "address": mac, "pxe_enabled": True})

    def update_node(self, node: str, values: dict[str, Any]) -> None:
        """Set fields of a node. The keys of `values` are paths, such as `properties/local_gb`."""
        patch = [{"op": "add", "path": f"/{path}", "value": value} for path, value in values.items()]
        self._when_free("PATCH", f"nodes/{node}", patch)

    def move(self, node: str, verb: str, **options: Any) -> None:
        version = "latest" if verb == "abort" else VERSION  # Newer releases can abort in more states.
        self._when_free("PUT", f"nodes/{node}/states/provision", {"target": verb, **options}, version)

    def power_off(self, node: str) -> None:
        self._when_free("PUT", f"nodes/{node}/states/power", {"target": "power off"})

    def end_maintenance(self, node: str) -> None:
        self._when_free("DELETE", f"nodes/{node}/maintenance")

    def delete_node(self, node: str) -> None:
        """Delete a node in any state, without contacting its BMC, which may be gone."""
        self._when_free("PUT", f"nodes/{node}/maintenance", {"reason": "devenv is removing this node"})
        self._when_free("DELETE", f"nodes/{node}")

    def _when_free(self, method: str, path: str, body: Any = None, version: str = VERSION) -> None:
        """Repeat a request while Ironic refuses it because the node is locked or no worker is free."""
        may_be_done = False

        def accepted() -> bool:
            nonlocal may_be_done
            try:
                self._request(method, path, version, json=body, timeout=SECONDS_FOR_A_CHANGE)
            except NotYetError:
                may_be_done = True  # Only the answer may have been lost.
                raise
            except IronicError as error:
                if error.is_busy:
                    raise NotYetError(error.message) from error
                if not (may_be_done and error.refuses_a_repeat):
                    raise
            return True

        wait_for(f"Ironic to accept {method} {path}", accepted, timeout=3 * SECONDS_FOR_A_CHANGE, interval=0.3)

    def _request(self, method: str, path: str, version: str = VERSION, **options: Any) -> Any:
        response = self._client().request(method, f"/v1/{path}", headers={VERSION_HEADER: version}, **options)
        if response.status_code == httpx.codes.BAD_GATEWAY:
            raise NotYetError("Ironic's proxy cannot reach it")
        if response.is_error:
            raise IronicError(response)
        return response.json() if response.content else None
