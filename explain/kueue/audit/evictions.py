"""Findings about evictions: contradicted, looping, wasted, or never completed."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from operator import attrgetter
from typing import Literal, NamedTuple

from ....events.times import to_datetime
from ....projector.kueue.contests import KueueLoopFinder, sequel
from ....projector.kueue.history import KueueHistory
from ....projector.queries.evictions import Judged
from ....projector.rows import EvictionRow
from ....rules.terms import Severity
from ...answers.findings import Evidence, Finding
from ...evictions import group_by
from ...findings import MOST_EVIDENCE, finding
from ...loop_findings import loops_with
from ...reasons import exact_reason
from ...viewer import AdminViewer
from .loops import finding_on

# A preemptor normally starts in the cycle after its victims are gone, and a job stops within its grace period.
_START_SECONDS = 2
_DRAIN_SECONDS = 600
_WORDING = "kueue/audit"
_Waste = Literal["victim-came-back-first", "preemptor-never-ran"]


class _Chance(NamedTuple):
    """What has happened since a preemptor's last victim left."""

    has_passed: bool  # It has had the time to start.
    last_reserved: dict[str | None, int]  # by queue, the resourceVersion at which it last let another workload in


def findings(viewer: AdminViewer[KueueHistory], evictions: list[Judged], among: list[Judged]) -> Iterator[Finding]:
    yield from _contradicted(viewer, evictions)
    finder = KueueLoopFinder(viewer.history)
    loops = loops_with(finder, evictions, among)
    for loop in loops:
        yield finding_on(finder, loop)
    in_loops = {judged.eviction.id for loop in loops for judged in loop}
    yield from _wasted(viewer, [judged for judged in evictions if judged.eviction.id not in in_loops])
    yield from _unreleased(viewer, [judged for judged in evictions if _holds_quota(judged.eviction)])


def _contradicted(viewer: AdminViewer[KueueHistory], evictions: list[Judged]) -> Iterator[Finding]:
    contradicted = [judged for judged in evictions if judged.verdict.verdict == "contradicted"]
    groups = group_by(contradicted, lambda judged: (judged.verdict.preemptor_queue, exact_reason(judged.eviction)))
    for (_, reported), group in groups.items():
        derived = group[0].verdict.derived_reason
        yield finding(_WORDING, "contradicted-reason", "error", len(group), _evidence(viewer, group), reported, derived)


def _wasted(viewer: AdminViewer[KueueHistory], evictions: list[Judged]) -> Iterator[Finding]:
    chance_of = cache(partial(_chance_of, viewer.history))  # One preemptor may have thousands of victims.
    waste_by_id = {judged.eviction.id: _waste(viewer.history, judged.eviction, chance_of) for judged in evictions}
    wasted = [judged for judged in evictions if waste_by_id[judged.eviction.id]]
    for group in group_by(wasted, lambda judged: judged.verdict.preemptor_queue).values():
        never_ran = sum(waste_by_id[judged.eviction.id] == "preemptor-never-ran" for judged in group)
        yield finding(_WORDING, "wasted-eviction", "warning", len(group), _evidence(viewer, group), never_ran)


def _waste(history: KueueHistory, row: EvictionRow, chance_of: Callable[[str | None], _Chance]) -> _Waste | None:
    """Says how an eviction bought nothing. None if it paid off, or still may."""
    outcome = sequel(history, row) if row.outcome == "released" else None
    if outcome is None:
        return None
    if outcome.victim_came_first:
        return "victim-came-back-first"
    if outcome.preemptor_started is not None or row.released_at is None:
        return None
    has_passed, last_reserved = chance_of(row.preemptor_uid)
    return "preemptor-never-ran" if has_passed or last_reserved.get(row.queue, 0) > row.version else None


def _chance_of(history: KueueHistory, preemptor_uid: str | None) -> _Chance:
    evictions = history.evictions.made_for(preemptor_uid)
    if any(row.outcome == "draining" for row in evictions):
        return _Chance(False, {})
    freed_at = max(row.released_at or 0 for row in evictions)
    if history.now - freed_at >= _START_SECONDS:
        return _Chance(True, {})
    victims = {row.uid for row in evictions}  # Whether these came back into its way is judged by their sequel.
    later_spans = sorted(history.spans.during("time", freed_at, history.now, "holding"), key=attrgetter("from_version"))
    reservations = (span for span in later_spans if span.uid not in victims and span.reserved_at == span.from_time)
    return _Chance(False, {span.queue: span.from_version for span in reservations})


def _holds_quota(row: EvictionRow) -> bool:
    return row.outcome == "draining" and row.reason not in ("Deactivated", "InactiveWorkload")


def _unreleased(viewer: AdminViewer[KueueHistory], draining: list[Judged]) -> Iterator[Finding]:
    history = viewer.history
    for group in group_by(draining, lambda judged: judged.eviction.queue).values():
        states = [history.state_of(judged.eviction.uid) for judged in group]
        has_reclaimed_pods = any(state and state.reclaimed.counts for state in states)
        seconds = history.now - min(judged.eviction.time for judged in group)
        is_overdue = seconds >= _DRAIN_SECONDS
        severity: Severity = "error" if is_overdue else "warning" if has_reclaimed_pods else "info"
        evidence = _evidence(viewer, group, with_preemptors=False)
        details = seconds, is_overdue, has_reclaimed_pods
        yield finding(_WORDING, "evicted-not-released", severity, len(group), evidence, *details)


def _evidence(viewer: AdminViewer[KueueHistory], evictions: list[Judged], with_preemptors: bool = True) -> Evidence:
    """Each preemptor and its queue come before its victim and that one's queue."""
    uids: list[str | None] = []
    queues: list[str | None] = []
    for judged in evictions:
        if with_preemptors:
            uids.append(judged.eviction.preemptor_uid)
            queues.append(judged.verdict.preemptor_queue)
        uids.append(judged.eviction.uid)
        queues.append(judged.eviction.queue)
    rows = [judged.eviction for judged in evictions]
    return Evidence(
        first=to_datetime(min(row.time for row in rows)),
        last=to_datetime(max(row.time for row in rows)),
        queues=_first_few(queues),
        workloads=list(filter(None, map(viewer.workload, _first_few(uids)))),
        evictions=[row.id for row in rows[:MOST_EVIDENCE]],
    )


def _first_few(names: list[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))[:MOST_EVIDENCE]
