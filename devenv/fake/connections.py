"""What the BMCs and the agents both do with a request."""

import hmac

from aiohttp import web


def hang_up(request: web.Request) -> web.HTTPException:
    """Drop the connection, as a dead machine would. Raise the result to leave the handler."""
    if request.transport:
        request.transport.abort()
    return web.HTTPServiceUnavailable()


def same_secret(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))
