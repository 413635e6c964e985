"""Errors and warnings in the forms that kubectl shows."""

from collections.abc import Iterable

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from ...events.text import plain
from ..web.failures import status_and_message

_REASONS = {
    400: "BadRequest",
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    405: "MethodNotAllowed",
    406: "NotAcceptable",
    429: "TooManyRequests",
    503: "ServiceUnavailable",
}
READ_ONLY = "Explanations can be got and listed, but not watched or changed."


def failure(_: Request, error: Exception) -> Response:
    code, message = status_and_message(error)
    status = {
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": dict[str, str](),
        "status": "Failure",
        "code": code,
        "reason": _REASONS.get(code, ""),
        "message": READ_ONLY if code == 405 else plain(message),
    }
    return JSONResponse(status, code, error.headers if isinstance(error, HTTPException) else None)


def with_warnings(response: Response, warnings: Iterable[str]) -> Response:
    for warning in dict.fromkeys(warnings):
        text = plain(warning).encode("ascii", "backslashreplace").decode()
        quoted = text.replace("\\", "\\\\").replace('"', '\\"')
        response.headers.append("Warning", f'299 - "{quoted}"')
    return response
