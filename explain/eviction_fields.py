"""Builds the fields that an eviction has under any scheduler.

They come as typed dictionaries, which an answer takes with `**`, so that the type checker holds each key against the
answer's fields.
"""

import json
from typing import Literal, TypedDict, cast

from ..events.times import to_datetime
from ..projector.history import History
from ..projector.queries.evictions import Judged
from ..projector.rows import Outcome, VerdictRow, unpack
from ..rules.terms import Verdict
from .amounts import amounts, lost_hours, maybe_time
from .answers.base import Amount, Hours, Time, Workload
from .answers.evictions import Pod, Verification
from .reasons import family
from .viewer import AdminViewer, Viewer, as_workload

PriorityComparison = Literal["higher", "equal", "lower"]


class EvictionFields(TypedDict):
    """What anyone who may see the victim may see of its eviction."""

    id: str
    scheduler: str
    time: Time
    time_is_upper_bound: bool
    workload: Workload
    pod: Pod | None
    reason: str
    underlying_cause: str
    preemption_reason: str | None
    family: str
    outcome: Outcome
    reconstructed: bool
    was_admitted: bool | None
    ran_seconds: int | None
    released_at: Time | None
    reserved_again_at: Time | None
    held: list[Amount] | None
    lost: list[Hours] | None
    verification: Verification | None
    preemptor: Workload | None
    candidates: list[Workload]
    preemptor_is_inferred: bool


class AdminEvictionFields(EvictionFields):
    cluster: str
    cohort: str | None
    preemptor_uid: str | None
    preemptor_queue: str | None
    message: str


def eviction_fields(viewer: Viewer[History], judged: Judged, checkpoint: int | None) -> EvictionFields:
    row = judged.eviction
    queue = row.queue or viewer.history.queue_of(judged.victim)
    candidates = map(viewer.workload, sorted(candidate_uids(judged)))
    return EvictionFields(
        id=row.id,
        scheduler=judged.stream.scheduler,
        time=to_datetime(row.time),
        time_is_upper_bound=row.time_is_bound,
        workload=as_workload(judged.victim, queue, row.priority),
        pod=Pod(name=row.pod_name, uid=row.pod_uid) if row.pod_name and row.pod_uid else None,
        reason=row.reason,
        underlying_cause=row.cause,
        preemption_reason=row.preemption_reason,
        family=family(row),
        outcome=row.outcome,
        reconstructed=row.reconstructed,
        was_admitted=row.was_admitted,
        ran_seconds=row.ran_seconds,
        released_at=maybe_time(row.released_at),
        reserved_again_at=maybe_time(row.reserved_again_at),
        held=None if row.held is None else amounts(unpack(row.held)),
        lost=None if row.lost_seconds is None else lost_hours([row], checkpoint),
        verification=_verification(judged.verdict),
        preemptor=_preemptor(viewer, judged),
        candidates=[candidate for candidate in candidates if candidate],
        preemptor_is_inferred=row.pod_uid is not None,
    )


def admin_eviction_fields(viewer: AdminViewer[History], judged: Judged, checkpoint: int | None) -> AdminEvictionFields:
    return AdminEvictionFields(
        **eviction_fields(viewer, judged, checkpoint),
        cluster=judged.stream.cluster,
        cohort=judged.verdict.cohort,
        preemptor_uid=judged.eviction.preemptor_uid,
        preemptor_queue=judged.verdict.preemptor_queue,
        message=judged.eviction.message,
    )


def candidate_uids(judged: Judged) -> list[str]:
    """The workloads that the eviction may have been for, where the scheduler names none."""
    return json.loads(judged.verdict.candidates or "[]")


def compare_priorities(preemptor: int | None, victim: int | None) -> PriorityComparison | None:
    """Says how the preemptor's priority stood to the victim's, which is all that a tenant learns of it."""
    if preemptor is None or victim is None:
        return None
    if preemptor == victim:
        return "equal"
    return "higher" if preemptor > victim else "lower"


def _verification(row: VerdictRow) -> Verification | None:
    if not row.verdict:
        return None
    return Verification(verdict=cast(Verdict, row.verdict), derived_reason=row.derived_reason, obstacle=row.obstacle)


def _preemptor(viewer: Viewer[History], judged: Judged) -> Workload | None:
    row, verdict = judged.eviction, judged.verdict
    if row.preemptor_uid is None:
        return None
    if recorded := viewer.workload(row.preemptor_uid, verdict.preemptor_queue, verdict.preemptor_priority):
        return recorded
    # A preemptor that was not recorded may still be named in the scheduler's message.
    if not (row.said_namespace and row.said_name and viewer.namespace in (None, row.said_namespace)):
        return None
    return Workload(
        namespace=row.said_namespace,
        name=row.said_name,
        uid=row.preemptor_uid,
        queue=verdict.preemptor_queue,
        priority=verdict.preemptor_priority,
    )
