"""Puts the aggregated API's routes together, behind the check that it is the API server that asks."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from typing import Any, cast

from fastapi import FastAPI, HTTPException, Request, Response
from uvicorn.protocols.http.h11_impl import H11Protocol

from ..cluster.reviews import User
from ..web.access import Gate
from ..web.certificate import Context
from ..web.failures import FAILURES
from . import discovery, explanations
from .front_proxy import FrontProxy, Trust
from .status import failure

# A client's certificate is verified only as it connects. So that a withdrawn or expired one stops counting at once,
# no connection serves a second request.
_HEADERS = {"Connection": "close", "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class TlsTellingProtocol(H11Protocol):
    """uvicorn does not tell an application about the client's certificate."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        super().connection_made(transport)
        self.app_state = self.app_state | {"tls": transport.get_extra_info("ssl_object")}


def make_aggregated_app(gate: Gate, front_proxy: FrontProxy) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.gate, app.state.turns = gate, explanations.Turns()

    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        request.state.user = _user(request, front_proxy.trust)
        if request.state.user:
            response = await answer(request)
        else:
            response = failure(request, HTTPException(401, "Only the API server may ask here, and must name a user."))
        response.headers.update(_HEADERS)
        return response

    app.include_router(discovery.router)
    app.include_router(explanations.router)
    app.middleware("http")(guard)
    for kind in FAILURES:
        app.add_exception_handler(kind, failure)
    return app


def _user(request: Request, trust: Trust) -> User | None:
    """The handshake has verified the certificate, unless it resumed an earlier one or the authorities changed since."""
    tls: ssl.SSLObject = request.state.tls
    certificate = cast(dict[str, Any] | None, tls.getpeercert())
    if not certificate or tls.session_reused or cast(Context, tls.context).authorities != trust.authorities:
        return None
    names = [value for part in certificate["subject"] for key, value in part if key == "commonName"]
    return trust.user(request.headers.raw) if trust.allows(names[-1] if names else "") else None
