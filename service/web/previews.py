"""The route that previews a job. A preview is cheap and leaves no trace, so each namespace gets only so many."""

import io
import math
import time
from collections import deque
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from starlette.requests import ClientDisconnect

from ...events.sources.job_files import MAX_JOB_FILE, TooLarge
from ...explain.render.data import as_json
from ...explain.render.schemas import any_preview
from ...explain.render.text import as_text
from .access import Asker, Refusal
from .parameters import Namespace

PREVIEWS_PER_MINUTE = 30
_MINUTE = 60
_BODY = "The request's body"
_TAKES_A_MANIFEST = {
    "requestBody": {
        "required": True,
        "content": {media: {"schema": {"type": "object"}} for media in ("application/yaml", "application/json")},
    }
}

router = APIRouter(prefix="/api/v1")


class RateLimit:
    """Allows each key so many uses in any one minute."""

    def __init__(self, most: int = PREVIEWS_PER_MINUTE, clock: Callable[[], float] = time.monotonic) -> None:
        self._most, self._clock, self._lock = most, clock, Lock()
        self._uses: deque[tuple[float, Hashable]] = deque()  # of the last minute, the oldest first

    def take(self, key: Hashable) -> int:
        """Gives 0, or else the seconds to wait."""
        with self._lock:
            now = self._clock()
            while self._uses and self._uses[0][0] <= now - _MINUTE:
                self._uses.popleft()
            times = [used_at for used_at, user in self._uses if user == key]
            if len(times) >= self._most:
                return math.ceil(times[0] + _MINUTE - now)
            self._uses.append((now, key))
            return 0


def _take_a_turn(request: Request, asker: Asker, namespace: Namespace) -> None:
    """The limit is the namespace's, since its users can make more accounts. Those who are refused use none of it."""
    if not asker.schedulers(namespace):
        raise Refusal("namespace")
    cluster = asker.named_cluster or request.app.state.gate.cluster
    if seconds := request.app.state.preview_limit.take((cluster, namespace)):
        message = f"A namespace gets {PREVIEWS_PER_MINUTE} previews a minute. Try again in {seconds} s."
        raise HTTPException(429, message, {"Retry-After": str(seconds)})


async def _manifest(request: Request, _: Annotated[None, Depends(_take_a_turn)]) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_JOB_FILE:
                raise HTTPException(413, str(TooLarge(_BODY)))
    except ClientDisconnect:
        raise HTTPException(400, f"{_BODY} is cut short.") from None
    return bytes(body)


@router.post(
    "/namespaces/{namespace}/preview", response_model=any_preview(), tags=["tenant"], openapi_extra=_TAKES_A_MANIFEST
)
def preview(
    asker: Asker,
    namespace: Namespace,
    manifest: Annotated[bytes, Depends(_manifest)],
    output: Literal["json", "text"] = "json",
) -> Response:
    """Whether a job would start, preempt, wait or never fit, if it were submitted now. Nothing is created."""
    with asker.tenant(namespace) as tenant:
        answer = tenant.preview(io.BytesIO(manifest), _title=_BODY)
    if output == "text":
        return PlainTextResponse(as_text(answer))
    return Response(as_json(answer), media_type="application/json")
