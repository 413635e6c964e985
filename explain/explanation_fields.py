"""Builds the fields that an explanation has under any scheduler: the workload, its state and its past states."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import TypedDict, TypeVar

from ..events.times import to_datetime
from ..projector.history import History
from ..projector.moment import FOREVER
from ..projector.rows import Phase, SpanRow, WorkloadRow
from ..projector.tenancy import Tenancy
from ..rules.terms import Outlook
from .amounts import maybe_time
from .answers.base import Note, Time, Workload
from .answers.explanations import Namesake, Stretch, WorkloadState
from .answers.pending import Shortfall, Source
from .disruptions import may_have_crashed
from .incidents import incidents
from .notes import workload_notes
from .viewer import Viewer, as_workload

_MOST_NAMESAKES = 10
_EXPLAINED_IN_DEPTH = 25
Incident = TypeVar("Incident")


class ExplanationFields(TypedDict):
    cluster: str
    scheduler: str
    workload: Workload
    state: WorkloadState
    since: Time | None
    as_of: Time | None
    history: list[Stretch]
    namesakes: list[Namesake]
    notes: list[Note]
    crash_ruled_out: bool


class PendingFields(TypedDict):
    cause: str
    outlook: Outlook
    source: Source
    shortfalls: list[Shortfall]


def explanation_fields(
    viewer: Viewer[History],
    row: WorkloadRow,
    predecessors: Sequence[WorkloadRow] = (),
    companions: Sequence[WorkloadRow] = (),
) -> ExplanationFields:
    """`predecessors` are earlier workloads of the same job, which the explanation covers too.

    It covers its `companions` as well, but they were alive beside it, so their states are no part of its history.
    """
    history = viewer.history
    covered = [*predecessors, row]
    return ExplanationFields(
        cluster=history.cluster,
        scheduler=history.stream.scheduler,
        workload=as_workload(row, history.queue_of(row)),
        state=public_state(row.phase),
        since=maybe_time(row.since),
        as_of=maybe_time(history.now or None),
        history=[stretch for workload in covered for stretch in _stretches(history.spans.of(workload.uid))],
        namesakes=_namesakes(viewer, row, {workload.uid for workload in (*covered, *companions)}),
        notes=workload_notes(history, row),
        crash_ruled_out=_is_crash_ruled_out(history, [*covered, *companions]),
    )


def with_depth(in_order: Sequence[Incident], reason: Callable[[Incident], str]) -> list[tuple[Incident, bool]]:
    """Pairs each incident with whether to explain it in depth.

    That is slow, so only the latest are, and the latest of each reason, on which the advice may rest.
    """
    first_in_depth = len(in_order) - _EXPLAINED_IN_DEPTH
    latest = set({reason(incident): index for index, incident in enumerate(in_order)}.values())
    return [(incident, index >= first_in_depth or index in latest) for index, incident in enumerate(in_order)]


def public_state(phase: Phase) -> WorkloadState:
    return "pending" if phase == "waiting" or phase == "held" else phase


def _is_crash_ruled_out(history: History, workloads: Sequence[WorkloadRow]) -> bool:
    """That takes the pods, and a watch of each stop. A dump lacks the pods that went before it."""
    evictions = [eviction for row in workloads for eviction in history.evictions.of(row.uid)]
    disruptions = [item.disruption for row in workloads for item in history.disruptions.of(row.uid)]
    last_stop = max((stop.time for stop in (*evictions, *disruptions)), default=None)
    if last_stop is None or may_have_crashed(history, workloads):
        return False
    is_watched = all(disruption.read_details().was_watched for disruption in disruptions)
    if not is_watched or any(eviction.reconstructed for eviction in evictions):
        return False
    return any(pod.node and pod.from_time < last_stop for row in workloads for pod in history.pods.of(row))


def _stretches(spans: list[SpanRow]) -> Iterator[Stretch]:
    """Joins the consecutive spans that have the same state and belong to the same run."""
    for _, group in groupby(spans, key=lambda span: (public_state(span.phase), span.run)):
        joined = list(group)
        first, last = joined[0], joined[-1]
        until = None if last.to_version == FOREVER else to_datetime(last.to_time)
        yield Stretch(state=public_state(first.phase), since=to_datetime(first.from_time), until=until)


def _namesakes(viewer: Viewer[History], row: WorkloadRow, covered: set[str]) -> list[Namesake]:
    history = viewer.history
    tenancy = viewer.tenancy or Tenancy(row.namespace)
    same_name = history.workloads.named(tenancy, "job" if row.job else "name", row.job or row.name)
    others = [other for other in same_name if other.uid not in covered]
    return [
        Namesake(
            workload=as_workload(other, history.queue_of(other)),
            created=maybe_time(other.created),
            state=public_state(other.phase),
            same_job=bool(row.job_uid) and other.job_uid == row.job_uid,
            evictions=len(incidents(history.evictions.judged_of(other.uid))),
        )
        for other in others[-_MOST_NAMESAKES:]
    ]
