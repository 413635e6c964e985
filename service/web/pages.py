"""The pages: the reports' templates in the site's frame, and the first page with its search."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import RedirectResponse

from ...explain.answers.explanations import Explanation, Workloads
from ...explain.answers.reports import AdminReport, TenantOverview
from ...explain.api import Administrator, Scope
from ...explain.directory import Directory
from ...explain.fixes import fixable
from ...explain.lookup import AmbiguousName, UnknownName
from ...explain.references import is_incident_id
from ...explain.render.html import styles
from ...explain.wording import serving
from ..fixes import FixFinder, Found, Question
from .access import Asker, Gate, Refusal, Visitor
from .controls import Chosen, Controls
from .ignored import NOTING_IGNORED
from .parameters import Name, Namespace, Offset, Time, Word
from .rendering import rendered
from .site import Site
from .targets import targets_of

_RESULTS_PER_PAGE = 50
_MOST_NAMESPACES_IN_FULL = 10


async def _worded_for_a_browser() -> AsyncIterator[None]:
    """It is a coroutine because only those hand their context on to the route."""
    with serving():
        yield


router = APIRouter(include_in_schema=False, dependencies=[Depends(_worded_for_a_browser), NOTING_IGNORED])


@router.get("/")
def first_page(
    asker: Asker,
    namespace: Annotated[str, Query(pattern=r"^\s*[-a-z0-9]{0,63}\s*$")] = "",
    q: Annotated[str, Query(max_length=600)] = "",
    offset: Offset = 0,
) -> Response:
    namespace, text = namespace.strip(), q.strip()
    return _search(asker, namespace, text, offset) if namespace or text else _home(asker)


def _home(asker: Visitor) -> Response:
    site = Site.of(asker)
    if site.is_administrator:
        with asker.administrator() as administrator:
            directory = administrator.directory()
        targets = targets_of(site, [], directory)
        return rendered("home", site, targets, namespaces=directory.namespaces, directory=directory)
    namespaces = asker.namespaces()
    overviews: list[TenantOverview] = []
    for namespace in namespaces[:_MOST_NAMESPACES_IN_FULL]:
        with asker.tenant(namespace) as tenant:
            overviews.append(tenant.overview())
        if asker.reader.has_had_enough():
            break
    return rendered("home", site, targets_of(site, overviews), namespaces=namespaces, overviews=overviews)


def _search(asker: Visitor, namespace: str, text: str, offset: int) -> Response:
    """With no namespace, it covers all that the visitor may read."""
    site = Site.of(asker)
    results: list[Workloads] = []
    directory = None
    for name in [namespace] if namespace or site.is_administrator else asker.namespaces():
        with asker.tenant(name) if name else asker.administrator() as viewer:
            results.append(viewer.workloads(search=text, limit=_RESULTS_PER_PAGE, offset=offset))
            directory = viewer.directory() if isinstance(viewer, Administrator) else None
    results = [result for result in results if result.items]
    targets = targets_of(site, results, directory)
    incident = text.lower() if is_incident_id(text.lower()) else None
    return rendered("search", site, targets, namespace=namespace, q=text, results=results, incident=incident)


@router.get("/namespaces/{namespace}")
def namespace_page(asker: Asker, namespace: Namespace, controls: Chosen) -> Response:
    site = Site.of(asker)
    with asker.tenant(namespace, controls.scheduler) as tenant:
        report = tenant.report(since=controls.start(tenant), until=controls.until)
    return rendered("tenant", site, targets_of(site, [report]), answer=report, controls=controls)


@router.get("/namespaces/{namespace}/workloads/{name:path}")
def job_page(asker: Asker, namespace: Namespace, name: Name, at: Time = None) -> Response:
    with asker.tenant(namespace) as tenant:
        return _job(Site.of(asker), tenant.why(name, at=at), name)


@router.get("/workloads/{name:path}")
def full_job_page(asker: Asker, name: Name, namespace: Word = None, at: Time = None) -> Response:
    """An administrator can pass this address on: the job's owner gets the tenant's view of it."""
    site = Site.of(asker)
    if not site.is_administrator:
        return _job(site, _among_own(asker, name, namespace, at), name)
    with asker.administrator() as administrator:
        try:
            return _job(site, administrator.why(name, namespace, at=at), name, administrator.directory())
        except AmbiguousName:
            return RedirectResponse(site.link(q=name), 303)


def _among_own(asker: Visitor, name: str, namespace: str | None, at: str | None) -> Explanation:
    """Another tenant's job is refused just like one that does not exist."""
    for own in asker.namespaces():
        if namespace in (None, own):
            with suppress(UnknownName), asker.tenant(own) as tenant:
                return tenant.why(name, at=at)
    raise Refusal("job")


def _job(site: Site, answer: Explanation, name: str, directory: Directory | None = None) -> Response:
    targets = targets_of(site, [answer], directory)
    opened = name.lower() if is_incident_id(name.lower()) else None
    for own_name in (answer.workload.job, answer.workload.name):
        targets.get(own_name or "", {}).pop("job", None)  # It would lead to this very page.
    return rendered("job", site, targets, answer=answer, opened=opened)


@router.get("/overview")
def overview(request: Request, asker: Asker, controls: Chosen, queue: Word = None, cohort: Word = None) -> Response:
    site = Site.of(asker)
    with asker.administrator() as administrator:
        directory = administrator.directory()
    with asker.administrator(controls.scheduler or directory.scheduler_of(queue or cohort)) as administrator:
        since = controls.start(administrator)
        scope = Scope(since=since, until=controls.until, queue=queue or None, cohort=cohort or None)
        report = administrator.report(**scope)
    found = _fixes(request, report, controls, scope) if fixable(report.audit) else None
    if isinstance(found, list):
        report = report.model_copy(update={"audit": report.audit.model_copy(update={"fixes": found})})
    targets = targets_of(site, [report], directory, controls.period)
    search = found if isinstance(found, str) else None
    return rendered(
        "administrator", site, targets, answer=report, controls=controls, directory=directory, search=search
    )


def _fixes(request: Request, report: AdminReport, controls: Controls, scope: Scope) -> Found:
    """Call it only with a report that the visitor may see: the fixes are of the same cluster, scheduler and scope."""
    gate: Gate = request.app.state.gate
    finder: FixFinder = request.app.state.fix_finder
    question = Question(gate.db, report.cluster, report.scheduler.name, gate.checkpoint_interval, scope)
    # The period of a page moves on with the recording, and it stays the same page until it has other findings.
    findings = frozenset((finding.code, finding.evidence.queues[0]) for finding in fixable(report.audit))
    return finder.found(
        (report.cluster, report.scheduler.name, controls, report.queue, report.cohort, findings), question
    )


@router.get("/page.css")
def style_sheet() -> Response:
    return Response(styles(), media_type="text/css")
