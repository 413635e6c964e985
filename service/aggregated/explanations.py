"""Gets and lists explanations. Whoever asks, each is the view of its own namespace."""

import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from ...explain.answers.base import Answer
from ...explain.answers.explanations import TenantExplanation
from ...explain.api import latest_jobs_of
from ...explain.latest_jobs import JobName, LatestJobs
from ...explain.lookup import UnknownName
from ...explain.render.data import as_json
from ...explain.render.html import as_html
from ...explain.render.text import as_text
from ...explain.wording import say
from ..web.access import Visitor
from ..web.parameters import Name, Namespace, Time
from . import RESOURCE, ROOT, SEPARATOR
from .objects import Document, Included, Named, as_list, as_object, as_table
from .queries import Listing, ListOptions, Table, token_after
from .status import with_warnings

MOST_JOBS = 50  # in a whole list, since kubectl asks for part after part until there is none
SECONDS_FOR_A_PART = 10
router = APIRouter(prefix=ROOT)
Output = Literal["json", "text", "html"] | None  # For `kubectl why`: the answer as it prints it, and no object.
_RENDERERS = {"json": as_json, "text": as_text, "html": as_html}


class Turns:
    """A namespace has one list made at a time, so that no team can take all the threads. kubectl tries again."""

    def __init__(self) -> None:
        self._busy: set[str | None] = set()
        self._lock = Lock()

    @contextmanager
    def taken(self, namespace: str | None) -> Generator[None]:
        with self._lock:
            if namespace in self._busy:
                raise HTTPException(429, "Another list of these jobs is being made. Try again.", {"Retry-After": "2"})
            self._busy.add(namespace)
        try:
            yield
        finally:
            self._busy.remove(namespace)


def _visitor(request: Request) -> Visitor:
    """The user is one of this cluster's, so no parameter can choose a peer."""
    return Visitor(request.app.state.gate, request.state.user, None)


def _turns(request: Request) -> Turns:
    return request.app.state.turns


Asker = Annotated[Visitor, Depends(_visitor)]
Waiting = Annotated[Turns, Depends(_turns)]


@router.get(f"/namespaces/{{namespace}}/{RESOURCE}/{{name}}")
def get(
    asker: Asker, namespace: Namespace, name: Name, table: Table, at: Time = None, output: Output = None
) -> Response:
    with asker.tenant(namespace) as tenant:
        job = Named(name, tenant.why(name.replace(SEPARATOR, "/"), at=at), time.time())
    if output:
        return _printed(job.answer, output)
    if table:  # A line has no room for the notes.
        return with_warnings(JSONResponse(as_table([job], {}, table)), (note.message for note in job.answer.notes))
    return JSONResponse(as_object(job))


@router.get(f"/namespaces/{{namespace}}/{RESOURCE}")
def list_namespace(
    asker: Asker, namespace: Namespace, options: Listing, table: Table, turns: Waiting, output: Output = None
) -> Response:
    with asker.tenant(namespace) as tenant:
        if output:
            return _printed(tenant.overview(), output)
        with turns.taken(namespace):
            latest = latest_jobs_of(tenant, MOST_JOBS, options.name)
            return _listed(latest, lambda job: tenant.why(job.name), options, table)


@router.get(f"/{RESOURCE}")
def list_all(asker: Asker, options: Listing, table: Table, turns: Waiting) -> Response:
    with asker.all_records() as records, turns.taken(None):
        chooser = records.tenant(options.namespace) if options.namespace else records.administrator()
        latest = latest_jobs_of(chooser, MOST_JOBS, options.name)
        return _listed(latest, lambda job: records.tenant(job.namespace).why(job.name), options, table)


def _listed(
    latest: LatestJobs, explain: Callable[[JobName], TenantExplanation], options: ListOptions, table: Included | None
) -> Response:
    wanted = list(filter(options.selects, latest.jobs))
    deadline = time.monotonic() + SECONDS_FOR_A_PART
    jobs: list[Named] = []
    metadata: Document = {}
    for count, job in enumerate(wanted, 1):
        with suppress(UnknownName):  # It was just pruned, or is of an earlier namespace of that name.
            jobs.append(Named(job.name, explain(job), time.time()))
        if count < len(wanted) and (count == options.limit or time.monotonic() > deadline):
            metadata = {"continue": token_after(job)}
            break
    warnings = [note.message for note in latest.notes]
    if options.wants_labels:
        warnings = [say("table.no_labels")]
    elif latest.total > len(latest.jobs):
        warnings.append(say("table.left_out", len(latest.jobs), latest.total))
    if metadata and not options.limit:  # Such a client does not look for more.
        warnings.append(say("table.out_of_time"))
    return with_warnings(JSONResponse(as_table(jobs, metadata, table) if table else as_list(jobs, metadata)), warnings)


def _printed(answer: Answer, output: str) -> Response:
    """Even a page goes as plain text: the API server would rewrite its links, and a browser run it as that server's."""
    return PlainTextResponse(_RENDERERS[output](answer))
