"""Puts the routes together, with the headers and the errors that all of them share."""

import logging
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import closing
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from ...events.database import Unusable, open_for_reading
from ...events.errors import NotFound, QueuewhyError
from ..addresses import is_loopback
from ..health import Health
from ..recording import Writer
from . import api, pages
from .access import Asker, Gate
from .metrics import Metrics

_POLICY = (
    "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_LONGEST_TARGET = 4096
_LARGEST_HEADERS = 32 * 1024
_log = logging.getLogger("queuewhy")


def make_app(gate: Gate, health: Health, writer: Writer | None) -> FastAPI:
    # FastAPI's own pages of documentation load scripts from elsewhere.
    app = FastAPI(
        title="queuewhy", version=version("queuewhy"), openapi_url="/api/v1/openapi.json", docs_url=None, redoc_url=None
    )
    app.state.gate = gate
    metrics = Metrics(gate, health, writer)

    def healthz() -> Response:
        return _probe(health.dead)

    def readyz() -> Response:
        try:
            with closing(open_for_reading(gate.db)):
                return _probe(health.problems, lacks=health.lacks)
        except (QueuewhyError, sqlite3.Error):
            return _probe(health.problems | {"database": "It cannot be read."}, lacks=health.lacks)

    def scrape(asker: Asker) -> Response:
        asker.check_scraper()
        return Response(metrics.text(asker.named_cluster), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    for path, route in (("/healthz", healthz), ("/readyz", readyz), ("/metrics", scrape)):
        app.get(path, include_in_schema=False)(route)
    app.include_router(api.router)
    app.include_router(pages.router)
    app.middleware("http")(_guard)
    for kind in (HTTPException, RequestValidationError, QueuewhyError, sqlite3.Error):
        app.add_exception_handler(kind, _failure)
    return app


def _probe(problems: dict[str, str], **more: dict[str, str]) -> Response:
    return JSONResponse({"ok": not problems, "problems": problems, **more}, 503 if problems else 200)


async def _guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    if len(request.scope["raw_path"]) + len(request.scope["query_string"]) > _LONGEST_TARGET:
        response = _error(request, 414, "The address is too long.")
    elif sum(len(name) + len(value) for name, value in request.headers.raw) > _LARGEST_HEADERS:
        response = _error(request, 431, "The headers are too large.")
    elif request.app.state.gate.reviewers is None and not is_loopback(request.url.hostname):
        # Any site can point a name of its own at the loopback address, and have a browser read from it.
        response = _error(request, 421, "Without authentication, only localhost is served.")
    else:
        response = await answer(request)
    response.headers.update(_HEADERS)
    return response


def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = _error(request, error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError):
        return _error(
            request,
            400,
            " ".join(
                f"{problem['loc'][1]}: {problem['msg'].removeprefix('Value error, ')}" for problem in error.errors()
            ),
        )
    if isinstance(error, Unusable | sqlite3.Error):
        _log.warning("The database cannot be read: %s", error)
        return _error(request, 503, "The database cannot be read.")
    return _error(request, 404 if isinstance(error, NotFound) else 400, str(error))


def _error(request: Request, status: int, message: str) -> Response:
    path, query = request.scope["raw_path"].decode("latin-1"), request.scope["query_string"].decode("latin-1")
    if path.startswith(("/api/", "/metrics")):
        return JSONResponse({"schemaVersion": 1, "status": status, "message": message}, status)
    site = pages.Site(request.query_params.get("cluster"))
    if status == 401:
        return pages.rendered("sign-in", site, 401, wanted=f"{path}?{query}" if query else path, refused=False)
    return pages.rendered("error", site, status, message=message, is_refusal=status == 403)
