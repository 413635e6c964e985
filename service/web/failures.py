"""Answers a request that failed: with JSON for a program, and with a page in plain words for a browser."""

import logging
import sqlite3
from collections.abc import Sequence

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from ...events.disk import Unusable
from ...events.errors import NotFound, QueuewhyError
from ...explain.lookup import UnknownName
from .access import Refusal, visitor_of
from .linking import Targets
from .rendering import rendered
from .signing import sign_in_page
from .site import Site

FAILURES = HTTPException, RequestValidationError, QueuewhyError, sqlite3.Error
_log = logging.getLogger("queuewhy")


def failure(request: Request, error: Exception) -> Response:
    path = request.scope["raw_path"].decode("latin-1")
    status, message = status_and_message(error)
    if path.startswith(("/api/", "/metrics")):
        response = JSONResponse({"schemaVersion": 1, "status": status, "message": message}, status)
    else:
        response = _page(request, path, status, message, error)
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def status_and_message(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        return 400, " ".join(f"{name}: {problem}" for name, problem in _bad_parameters(error))
    if isinstance(error, Unusable | sqlite3.Error):
        _log.warning("The database cannot be read: %s", error)
        return 503, "The database cannot be read."
    return 404 if isinstance(error, NotFound) else 400, str(error)


def _bad_parameters(error: Exception) -> Sequence[tuple[str, str]]:
    if not isinstance(error, RequestValidationError):
        return []
    return [(problem["loc"][1], problem["msg"].removeprefix("Value error, ")) for problem in error.errors()]


def _page(request: Request, path: str, status: int, message: str, error: Exception) -> Response:
    cluster = request.query_params.get("cluster") or None
    if status == 401:
        query = request.scope["query_string"].decode("latin-1")
        return sign_in_page(
            Site(cluster, sign_out_url=request.app.state.gate.sign_out_url), f"{path}?{query}" if query else path, 401
        )
    site = Site.as_far_as_known(visitor_of(request, cluster))
    suggested: Targets = {}
    if isinstance(error, UnknownName):
        suggested = {name: {"job": site.job(name, request.path_params.get("namespace"))} for name in error.similar}
    return rendered(
        "error",
        site,
        suggested,
        status,
        code=status,
        message=message,
        refused=error.subject if isinstance(error, Refusal) else None,
        bad_parameters=_bad_parameters(error),
    )
