"""HTTP clients for lab addresses, which never go through a proxy."""

import ssl
from pathlib import Path
from typing import Any

import httpx

from devenv.engine import NotYetError, scope


class LabClient(httpx.Client):
    """`socket` is a Unix socket that leads to the origin.

    `authority` is the CA to trust, or True for the system's. Without one, any certificate is accepted.
    """

    def __init__(
        self, origin: str, *, socket: str | None = None, authority: Path | bool | None = None, **options: Any
    ) -> None:
        verify = ssl.create_default_context(cafile=None if authority is True else authority) if authority else False
        transport = httpx.HTTPTransport(uds=socket, verify=verify)
        super().__init__(base_url=origin, transport=transport, trust_env=False, **{"timeout": 30, **options})

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        usual = request.extensions["timeout"]
        request.extensions["timeout"] = {phase: scope.timeout(seconds) for phase, seconds in usual.items()}
        try:
            return super().send(request, **options)
        except (httpx.TransportError, ssl.SSLError) as error:
            raise NotYetError(f"no answer from {request.url}: {error or type(error).__name__}") from error
