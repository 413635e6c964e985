"""The JSON routes. They return what the commands print with `-o json`."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse, PlainTextResponse

from ...explain.answers.base import Answer
from ...explain.answers.evictions import Evictions, Stats
from ...explain.answers.explanations import TenantWorkloads
from ...explain.answers.findings import Audit, Lint
from ...explain.answers.queues import State, Usage
from ...explain.answers.reports import TenantOverview
from ...explain.render.data import as_json
from ...explain.render.html import as_html
from ...explain.render.schemas import any_admin_explanation, any_tenant_explanation
from ...explain.render.text import as_text
from .access import Asker
from .ignored import NOTING_IGNORED, ignored_parameters
from .parameters import Filters, Limit, Name, Namespace, Offset, Scope, Time, Word

router = APIRouter(prefix="/api/v1", dependencies=[NOTING_IGNORED])
Output = Literal["json", "text", "html"]


def _response(answer: Answer, output: Output = "json") -> Response:
    if ignored := ignored_parameters():
        answer = answer.model_copy(update={"notes": [*dict(answer)["notes"], *ignored]})
    if output == "json":
        return Response(as_json(answer), media_type="application/json")
    return HTMLResponse(as_html(answer)) if output == "html" else PlainTextResponse(as_text(answer))


@router.get("/namespaces/{namespace}/workloads", response_model=TenantWorkloads, tags=["tenant"])
def workloads(
    asker: Asker, namespace: Namespace, search: Word = None, limit: Limit = 100, offset: Offset = 0
) -> Response:
    """A namespace's workloads, the newest first. `search` is a part of a name."""
    with asker.tenant(namespace) as tenant:
        return _response(tenant.workloads(search=search, limit=limit, offset=offset))


@router.get("/namespaces/{namespace}/overview", response_model=TenantOverview, tags=["tenant"])
def overview(asker: Asker, namespace: Namespace, output: Output = "json") -> Response:
    """The jobs that wait or were stopped lately, and what the namespace's queues have left."""
    with asker.tenant(namespace) as tenant:
        return _response(tenant.overview(), output)


@router.get(
    "/namespaces/{namespace}/workloads/{name:path}/explanation",
    response_model=any_tenant_explanation(),
    tags=["tenant"],
)
def explanation(asker: Asker, namespace: Namespace, name: Name, output: Output = "json", at: Time = None) -> Response:
    """Why a job was preempted, evicted or kept waiting. With `at`, the answer as it would have been then."""
    with asker.tenant(namespace) as tenant:
        return _response(tenant.why(name, at=at), output)


@router.get("/workloads/{name:path}/explanation", response_model=any_admin_explanation(), tags=["administrator"])
def full_explanation(
    asker: Asker, name: Name, namespace: Word = None, output: Output = "json", at: Time = None
) -> Response:
    """The same, with the preemptor, the other victims and the cohort's numbers."""
    with asker.administrator() as administrator:
        return _response(administrator.why(name, namespace, at=at), output)


@router.get("/evictions", response_model=Evictions, tags=["administrator"])
def evictions(asker: Asker, filters: Filters, id: Word = None, limit: Limit = 100, offset: Offset = 0) -> Response:
    """Evictions, the oldest first. Ask again from `nextOffset` until that is null."""
    with asker.administrator() as administrator:
        return _response(administrator.evictions(limit=limit, offset=offset, id=id, **filters))


@router.get("/stats", response_model=Stats, tags=["administrator"])
def stats(asker: Asker, filters: Filters, by: Annotated[list[str] | None, Query(max_length=10)] = None) -> Response:
    """Evictions and their cost, in groups."""
    with asker.administrator() as administrator:
        return _response(administrator.stats(by or "reason", **filters))


@router.get("/usage", response_model=Usage, tags=["administrator"])
def usage(asker: Asker, scope: Scope) -> Response:
    """Each queue's resource-hours and waits."""
    with asker.administrator() as administrator:
        return _response(administrator.usage(**scope))


@router.get("/state", response_model=State, tags=["administrator"])
def state(asker: Asker, at: Time = None) -> Response:
    """The tree of queues, now or at a past moment."""
    with asker.administrator() as administrator:
        return _response(administrator.state(at))


@router.get("/audit", response_model=Audit, tags=["administrator"])
def audit(asker: Asker, scope: Scope) -> Response:
    """Verdicts and findings."""
    with asker.administrator() as administrator:
        return _response(administrator.audit(**scope))


@router.get("/lint", response_model=Lint, tags=["administrator"])
def lint(asker: Asker) -> Response:
    """Findings about the recorded configuration."""
    with asker.administrator() as administrator:
        return _response(administrator.lint())
