"""Lists and counts evictions, from their rows alone."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ..events.errors import QueuewhyError
from ..events.times import format_time, to_datetime
from ..projector.history import History, Judged
from ..projector.rows import EvictionRow, unpack
from ..rules.terms import FlavorResource
from .amounts import amounts, hours, maybe_time
from .answers.base import Note, Workload
from .answers.evictions import AdminEviction, Evictions, Pod, Stats, StatsRow
from .notes import cluster_notes
from .periods import Period
from .viewer import Viewer, as_workload

_FAMILIES = ("InClusterQueue", "InCohort", "preempt", "reclaim")
_NAMES = {"queue", "preempting-queue", "cohort", "namespace"}
GROUPINGS: dict[str, Callable[[Judged], str | None]] = {
    "reason": lambda each: exact_reason(each.eviction),
    "family": lambda each: family(each.eviction),
    "queue": lambda each: each.eviction.queue,
    "preempting-queue": lambda each: each.verdict.preemptor_queue,
    "cohort": lambda each: each.verdict.cohort,
    "namespace": lambda each: each.victim.namespace,
    "day": lambda each: format_time(each.eviction.time)[:10],
    "cluster": lambda each: each.stream.cluster,
    "scheduler": lambda each: each.stream.scheduler,
}


@dataclass(frozen=True)
class Selection:
    period: Period = field(default_factory=Period)
    namespace: str | None = None
    queue: str | None = None
    preempting_queue: str | None = None
    cohort: str | None = None
    reason: str | None = None
    verdict: str | None = None
    id: str | None = None

    def of(self, history: History) -> list[Judged]:
        equal = {
            "w.namespace": self.namespace,
            "e.queue": self.queue,
            "v.preemptor_queue": self.preempting_queue,
            "v.verdict": self.verdict,
            "e.id": self.id,
        }
        given = {column: value for column, value in equal.items() if value is not None}
        where = " AND ".join(["e.time >= ? AND e.time < ?", *(f"{column} = ?" for column in given)])
        found = history.judged(where, *self.period.bounds, *given.values())
        if self.cohort is not None:
            cohorts = history.layout().under(self.cohort)
            found = [each for each in found if each.verdict.cohort in cohorts]
        if (reason := self.reason) is not None:
            found = [each for each in found if reason.lower() in _reason_names(each.eviction)]
        return found

    def queues(self, history: History) -> set[str] | None:
        """The queues that it is about, at any time in its period. None for all."""
        if self.cohort is None:
            return None if self.queue is None else {self.queue}
        (start, end), cohorts = self.period.bounds, history.layout().under(self.cohort)
        times = {start, end, *(time for time, queue in history.edits() if queue and start <= time < end)}
        layouts = (history.layout(time) for moment in times for time in (moment - 1, moment))
        members = {name for layout in layouts for name, each in layout.queues.items() if each.parent in cohorts}
        return members if self.queue is None else members & {self.queue}


def exact_reason(row: EvictionRow) -> str:
    return row.preemption_reason or row.reason


def family(row: EvictionRow) -> str:
    prefixes = (each for each in _FAMILIES if (row.preemption_reason or "").startswith(each))
    return next(prefixes, row.reason)


def _reason_names(row: EvictionRow) -> set[str]:
    return {name.lower() for name in (row.reason, exact_reason(row), family(row))}


def lost(row: EvictionRow, checkpoint: int | None) -> Iterator[tuple[FlavorResource, float]]:
    """In amount-seconds. No more than one checkpoint interval of work can be lost."""
    if row.held and row.lost_seconds is not None:
        seconds = row.lost_seconds if checkpoint is None else min(row.lost_seconds, checkpoint)
        yield from ((key, amount * seconds) for key, amount in unpack(row.held).items())


def preemptor_was(theirs: int | None, ours: int | None) -> Literal["higher", "equal", "lower"] | None:
    if theirs is None or ours is None:
        return None
    return "higher" if theirs > ours else "equal" if theirs == ours else "lower"


def common_fields(viewer: Viewer[History], judged: Judged, checkpoint: int | None) -> dict[str, Any]:
    """The allow-list of what anyone who may see the victim may see of its eviction."""
    row, verdict = judged.eviction, judged.verdict
    verification = {"verdict": verdict.verdict, "derived_reason": verdict.derived_reason, "obstacle": verdict.obstacle}
    return {
        "id": row.id,
        "scheduler": judged.stream.scheduler,
        "pod": Pod(name=row.pod_name, uid=row.pod_uid) if row.pod_name and row.pod_uid else None,
        "time": to_datetime(row.time),
        "time_is_upper_bound": row.time_is_bound,
        "workload": as_workload(judged.victim, row.queue or viewer.history.queue_of(judged.victim), row.priority),
        "reason": row.reason,
        "underlying_cause": row.cause,
        "preemption_reason": row.preemption_reason,
        "family": family(row),
        "outcome": row.outcome,
        "reconstructed": row.reconstructed,
        "was_admitted": row.was_admitted,
        "ran_seconds": row.ran_seconds,
        "released_at": maybe_time(row.released_at),
        "reserved_again_at": maybe_time(row.reserved_again_at),
        "held": None if row.held is None else amounts(unpack(row.held)),
        "lost": None if row.lost_seconds is None else hours(lost(row, checkpoint)),
        "verification": verification if verdict.verdict else None,
        "preemptor": _preemptor(viewer, judged),
        "candidates": list(filter(None, map(viewer.workload, sorted(candidates_of(judged))))),
        "preemptor_is_inferred": row.pod_uid is not None,
    }


def candidates_of(judged: Judged) -> list[str]:
    return json.loads(judged.verdict.candidates or "[]")


def admin_fields(judged: Judged) -> dict[str, Any]:
    return {
        "cluster": judged.stream.cluster,
        "cohort": judged.verdict.cohort,
        "preemptor_uid": judged.eviction.preemptor_uid,
        "preemptor_queue": judged.verdict.preemptor_queue,
        "message": judged.eviction.message,
    }


def _preemptor(viewer: Viewer[History], judged: Judged) -> Workload | None:
    row, verdict = judged.eviction, judged.verdict
    if row.preemptor_uid is None:
        return None
    known = viewer.workload(row.preemptor_uid, verdict.preemptor_queue, verdict.preemptor_priority)
    if known or not (row.said_namespace and row.said_name and viewer.sees(row.said_namespace)):
        return known
    return Workload(
        namespace=row.said_namespace,
        name=row.said_name,
        uid=row.preemptor_uid,
        queue=verdict.preemptor_queue,
        priority=verdict.preemptor_priority,
    )


def evictions(
    histories: list[History], selection: Selection, last: int | None, page: slice, checkpoint: int | None
) -> Evictions:
    found = [(Viewer(history, None), each) for history in histories for each in selection.of(history)]
    kept = found if last is None else found[max(0, len(found) - last) :]
    shown, next_offset = kept[page], page.stop if page.stop is not None and page.stop < len(kept) else None
    items = [AdminEviction(**common_fields(viewer, each, checkpoint), **admin_fields(each)) for viewer, each in shown]
    return Evictions(items=items, total=len(found), next_offset=next_offset, notes=_notes(histories, selection.period))


def stats(histories: list[History], by: Sequence[str], selection: Selection, checkpoint: int | None) -> Stats:
    found = [each for history in histories for each in selection.of(history)]
    # A name means another thing in each cluster.
    if _NAMES.intersection(by) and "cluster" not in by and len({each.stream.cluster for each in found}) > 1:
        by = ["cluster", *by]
    return Stats(
        by=list(by),
        since=maybe_time(selection.period.since),
        until=maybe_time(selection.period.until),
        rows=grouped(found, by, checkpoint),
        total=tally(found, checkpoint),
        notes=_notes(histories, selection.period),
    )


def groupings(by: str | Iterable[str]) -> list[str]:
    words = ",".join([by] if isinstance(by, str) else by).replace("_", "-").split(",")
    return list(dict.fromkeys(word.strip() for word in words))


def grouped(found: Iterable[Judged], by: Sequence[str], checkpoint: int | None) -> list[StatsRow]:
    """By day in order of time, and otherwise the most frequent first."""
    if unknown := [name for name in by if name not in GROUPINGS]:
        raise QueuewhyError(f"Evictions cannot be grouped by {unknown[0]!r}. Choose from {', '.join(GROUPINGS)}.")
    groups: dict[tuple[str | None, ...], list[Judged]] = {}
    for each in found:
        groups.setdefault(tuple(GROUPINGS[name](each) for name in by), []).append(each)
    fields = [name.replace("-", "_") for name in by]
    ordered = sorted(groups, key=lambda key: [part or "" for part in key])
    rows = [tally(groups[key], checkpoint, **dict(zip(fields, key, strict=True))) for key in ordered]
    return sorted(rows, key=lambda row: (row.day or "", -row.count))


def tally(group: list[Judged], checkpoint: int | None, **keys: str | None) -> StatsRow:
    rows = [each.eviction for each in group]
    return StatsRow(
        **keys,
        count=len(rows),
        workloads=len({(each.stream, each.eviction.uid) for each in group}),
        lost=hours(item for row in rows for item in lost(row, checkpoint)),
        unknown_cost=sum(row.lost_seconds is None for row in rows),
    )


def _notes(histories: list[History], period: Period) -> list[Note]:
    return list(dict.fromkeys(note for history in histories for note in cluster_notes(history, period)))
