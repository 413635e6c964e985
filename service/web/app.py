"""Puts the routes together, with the headers and the errors that all of them share."""

import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import closing
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from ...events.database import open_for_reading
from ...events.errors import QueuewhyError
from ..addresses import is_loopback
from ..fixes import FixFinder
from ..freshness import stale
from ..health import Health
from ..recording import Writer
from . import api, pages, previews, signing
from .access import Asker, Gate
from .failures import FAILURES, failure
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


def make_app(gate: Gate, health: Health, writer: Writer | None) -> FastAPI:
    # FastAPI's own pages of documentation load scripts from elsewhere.
    app = FastAPI(
        title="queuewhy", version=version("queuewhy"), openapi_url="/api/v1/openapi.json", docs_url=None, redoc_url=None
    )
    app.state.gate, app.state.preview_limit = gate, previews.RateLimit()
    app.state.fix_finder = FixFinder()
    metrics = Metrics(gate, health, writer)

    def healthz() -> Response:
        return _probe(health.dead)

    def readyz() -> Response:
        try:
            with closing(open_for_reading(gate.db)) as db:
                own = stale(db, [gate.cluster] if gate.cluster else None)
                # One peer's outage must not take the answers for the others out of service.
                of_peers = stale(db, gate.namespaces.keys() - {gate.cluster})
            if writer and writer.is_giving_way:  # Nor must a backfill. Answers say how far they reach.
                return _probe(health.problems, lacks=health.lacks | of_peers | own)
            return _probe(health.problems | own, lacks=health.lacks | of_peers)
        except (QueuewhyError, sqlite3.Error):
            return _probe(health.problems | {"database": "It cannot be read."}, lacks=health.lacks)

    def scrape(asker: Asker) -> Response:
        asker.check_scraper()
        return Response(metrics.text(asker.named_cluster), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    for path, route in (("/healthz", healthz), ("/readyz", readyz), ("/metrics", scrape)):
        app.get(path, include_in_schema=False)(route)
    for router in (api.router, previews.router, pages.router, signing.router):
        app.include_router(router)
    app.middleware("http")(_guard)
    for kind in FAILURES:
        app.add_exception_handler(kind, failure)
    return app


def _probe(problems: dict[str, str], **more: dict[str, str]) -> Response:
    return JSONResponse({"ok": not problems, "problems": problems, **more}, 503 if problems else 200)


async def _guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    refusal = _refusal(request)
    response = await (run_in_threadpool(failure, request, refusal) if refusal else answer(request))
    response.headers.update(_HEADERS)
    return response


def _refusal(request: Request) -> HTTPException | None:
    if len(request.scope["raw_path"]) + len(request.scope["query_string"]) > _LONGEST_TARGET:
        return HTTPException(414, "The address is too long.")
    if sum(len(name) + len(value) for name, value in request.headers.raw) > _LARGEST_HEADERS:
        return HTTPException(431, "The headers are too large.")
    if request.app.state.gate.reviewers is None and not is_loopback(request.url.hostname):
        # Any site can point a name of its own at the loopback address, and have a browser read from it.
        return HTTPException(421, "Without authentication, only localhost is served.")
    return None
