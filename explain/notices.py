"""What has happened to jobs that their owners should be told of, and the words for it.

Finding an occasion is cheap, and is done for all namespaces every few seconds. Wording one is not.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ..events.times import to_datetime
from ..projector.history import History
from ..projector.moment import FOREVER
from ..projector.rows import WorkloadRow
from .answers.base import Workload
from .answers.notices import Notice, NoticeKind
from .disruptions import tenant_disruptions
from .evictions import group_by
from .explainer import Explainer
from .incidents import incidents
from .periods import Period
from .reasons import exact_reason
from .viewer import TenantViewer, as_workload
from .wording import say

_LONGEST_INCIDENT_SECONDS = 60


class Occasion(NamedTuple):
    kind: NoticeKind
    id: str  # of the incident, or the UID of a workload that cannot start
    time: int
    workload: WorkloadRow
    reason: str = ""
    was_called_off: bool = False  # The scheduler overwrote its mark, and the job ran on.
    failed_job: bool = False


def stops_since(history: History, since: int) -> list[Occasion]:
    """One for each eviction and disruption, in order of time."""
    # An incident that the start cuts in two would otherwise come again, under the id of its second pod.
    start = since - _LONGEST_INCIDENT_SECONDS
    stops = [*_evictions(history, start), *_disruptions(history, start)]
    return sorted((stop for stop in stops if stop.time >= since), key=lambda stop: stop.time)


def hopeless_waits(explainer: Explainer[History], namespaces: Collection[str] | None = None) -> list[Occasion]:
    """The workloads that seem unable ever to start. `notice_of` has the last word on that."""
    waiting = [
        row
        for row in explainer.waiting()
        if row.phase == "waiting" and (namespaces is None or row.namespace in namespaces)
    ]
    hopeless = explainer.hopeless(waiting) if waiting else []
    return [Occasion("cannot-start", row.uid, row.since or row.known_since, row) for row in hopeless]


def notice_of(explainer: Explainer[History], viewer: TenantViewer[History], occasion: Occasion) -> Notice | None:
    """None if the job is not this tenant's, or may start after all."""
    history, row = explainer.history, occasion.workload
    if not viewer.sees(row):
        return None
    if occasion.kind == "cannot-start":
        answer = explainer.why(viewer, row, None, Period())
        if answer.is_stale or answer.is_unconfirmed or not answer.pending or answer.pending.outlook != "never":
            return None
        occasion = occasion._replace(reason=answer.pending.cause)
        return _notice(viewer, occasion, answer.workload, answer.summary, answer.next_step)
    if occasion.kind == "disrupted":
        pods = [pod for pod in tenant_disruptions(viewer, [row], None, Period()) if pod.incident == occasion.id]
        workload = as_workload(row, history.queue_of(row))
        return _notice(viewer, occasion, workload, say("notices.disrupted", workload, history.scheduler_title, pods))
    evictions = history.evictions.judged_of(row.uid)
    chosen = [judged for judged in evictions if judged.eviction.id == occasion.id]
    (eviction,) = explainer.explained(viewer, chosen, evictions, None)
    return _notice(viewer, occasion, eviction.workload, eviction.summary)


def notice_of_repeats(
    explainer: Explainer[History], viewer: TenantViewer[History], stops: Sequence[Occasion]
) -> Notice | None:
    """Tells the story of a job that was stopped again and again. None if the job is not this tenant's."""
    history, own = explainer.history, [stop for stop in stops if viewer.sees(stop.workload)]
    if not own:
        return None
    latest = own[-1]._replace(kind="stopped-repeatedly")
    rows = history.workloads_in(history.story_of(latest.workload), viewer.tenancy) or [latest.workload]
    answer = explainer.tenant_story(viewer, rows, None)
    return _notice(viewer, latest, answer.workload, answer.summary, answer.next_step, len(own))


def reference_to(history: History, row: WorkloadRow) -> dict[str, str]:
    """Refers to the job, or to the workload itself if no job owns it."""
    if row.job_uid:
        kind, name, uid = row.job_kind or "", row.job or "", row.job_uid
    else:
        kind, name, uid = history.workload_kind, row.name, row.uid
    return {"namespace": row.namespace, "kind": kind, "name": name, "uid": uid}


def _evictions(history: History, start: int) -> Iterator[Occasion]:
    for first, *_ in incidents(history.evictions.judged_during(start, FOREVER)):
        row = first.eviction
        if not row.time_is_bound:  # It may be of any age.
            kind = "preempted" if row.reason == "Preempted" else "evicted"
            yield Occasion(kind, row.id, row.time, first.victim, exact_reason(row), row.outcome == "erased")


def _disruptions(history: History, start: int) -> Iterator[Occasion]:
    for pods in group_by(history.disruptions.during(start, FOREVER), lambda pod: pod.disruption.incident).values():
        row, aftermath = pods[0].disruption, pods[-1].disruption.aftermath
        if row.cause != "deleted" or aftermath != "job-deleted":  # Whoever deletes a job knows of it.
            failed_job = aftermath == "job-failed"
            yield Occasion("disrupted", row.incident, row.time, pods[0].workload, row.cause, failed_job=failed_job)


def _notice(
    viewer: TenantViewer[History],
    occasion: Occasion,
    workload: Workload,
    summary: str,
    next_step: str | None = None,
    count: int = 1,
) -> Notice:
    return Notice(
        namespace=viewer.namespace,
        kind=occasion.kind,
        id=occasion.id,
        time=to_datetime(occasion.time),
        cluster=viewer.history.cluster,
        scheduler=viewer.history.stream.scheduler,
        workload=workload,
        reason=occasion.reason,
        count=count,
        summary=summary,
        next_step=next_step,
    )
