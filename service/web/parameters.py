"""The parameters that several routes share. They mean what the command line's options mean."""

from typing import Annotated, Any

from fastapi import Depends, Path, Query
from pydantic import AfterValidator

from ...events.errors import QueuewhyError
from ...explain.periods import read_time
from ...rules.terms import Verdict

LARGEST_PAGE = 1000


def _checked_time(text: str) -> str | None:
    if not text:  # A form sends its empty fields too.
        return None
    try:
        read_time(text)
    except QueuewhyError as error:
        raise ValueError(str(error)) from None
    return text


Namespace = Annotated[str, Path(pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")]
Name = Annotated[str, Path(min_length=1, max_length=600, description="A job's name, KIND/NAME, a UID or an id.")]
Word = Annotated[str | None, Query(max_length=600)]
Time = Annotated[
    Annotated[str, AfterValidator(_checked_time)] | None, Query(description="7d, yesterday, 2026-03-01 or RFC 3339.")
]
Limit = Annotated[int, Query(ge=1, le=LARGEST_PAGE)]
Offset = Annotated[int, Query(ge=0, le=10**12)]


def _scope(since: Time = None, until: Time = None, queue: Word = None, cohort: Word = None) -> dict[str, Any]:
    return {"since": since, "until": until, "queue": queue, "cohort": cohort}


Scope = Annotated[dict[str, Any], Depends(_scope)]


def _filters(
    scope: Scope,
    namespace: Word = None,
    preempting_queue: Annotated[str | None, Query(alias="preemptingQueue", max_length=600)] = None,
    reason: Word = None,
    verdict: Verdict | None = None,
) -> dict[str, Any]:
    return scope | {"namespace": namespace, "preempting_queue": preempting_queue, "reason": reason, "verdict": verdict}


Filters = Annotated[dict[str, Any], Depends(_filters)]
