"""Findings about evictions: contradicted, looping, wasted, or never completed."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator

from ....events.times import to_datetime
from ....projector.history import Judged
from ....projector.kueue.contests import loops, sequel
from ....projector.kueue.history import KueueHistory
from ....projector.rows import EvictionRow
from ....rules.loops import LOOP_PAUSE
from ...answers.findings import Evidence, Finding
from ...findings import MOST_EVIDENCE, finding
from ...reasons import exact_reason
from ...viewer import Viewer

# A preemptor normally starts in the cycle after its victims are gone, and a job stops within its grace period.
_START_SECONDS = 2
_DRAIN_SECONDS = 600


def findings(viewer: Viewer[KueueHistory], judged: list[Judged]) -> Iterator[Finding]:
    contradicted = [each for each in judged if each.verdict.verdict == "contradicted"]
    for group in _groups(contradicted, lambda each: (each.verdict.preemptor_queue, exact_reason(each.eviction))):
        reasons = exact_reason(group[0].eviction), group[0].verdict.derived_reason
        yield finding("kueue/audit", "contradicted-reason", "error", len(group), _evidence(viewer, group), *reasons)
    looping = _loops(judged)
    for group in looping:
        yield _loop(viewer, group)
    in_loops = {each.eviction.id for group in looping for each in group}
    yield from _wasted(viewer, [each for each in judged if each.eviction.id not in in_loops])
    yield from _unreleased(viewer, [each for each in judged if _holds_quota(each.eviction)])


def _holds_quota(row: EvictionRow) -> bool:
    return row.outcome == "draining" and row.reason not in ("Deactivated", "InactiveWorkload")


def _loops(judged: list[Judged]) -> list[list[Judged]]:
    """Loops that share a workload are one loop."""
    by_id = {each.eviction.id: each for each in judged}
    circle_of: dict[str | None, list[Judged]] = {}
    for run in loops([each.eviction for each in judged]):
        joined = {id(circle): circle for uid in (run[0].uid, run[0].preemptor_uid) if (circle := circle_of.get(uid))}
        circle = [*(each for part in joined.values() for each in part), *(by_id[row.id] for row in run)]
        circle_of |= {uid: circle for each in circle for uid in (each.eviction.uid, each.eviction.preemptor_uid)}
    circles = {id(circle): circle for circle in circle_of.values()}
    return [sorted(circle, key=lambda each: each.eviction.version) for circle in circles.values()]


def _loop(viewer: Viewer[KueueHistory], group: list[Judged]) -> Finding:
    history, last = viewer.history, group[-1].eviction
    reasons = Counter(exact_reason(each.eviction) for each in group)
    fair_sharing = history.settings.at(last.version, last.time).options.fair_sharing
    wasted = sum(_waste(viewer, each.eviction) is not None for each in group)
    members = {uid for each in group for uid in (each.eviction.uid, each.eviction.preemptor_uid)}
    has_ended = any(row and row.phase in ("finished", "deleted") for row in map(history.workload, members))
    is_over = has_ended or history.now - last.time > LOOP_PAUSE
    details = list(reasons), wasted, fair_sharing and "InCohortReclaimWhileBorrowing" in reasons, is_over
    return finding("kueue/audit", "preemption-loop", "error", len(group), _evidence(viewer, group), *details)


def _waste(viewer: Viewer[KueueHistory], row: EvictionRow) -> str | None:
    after = sequel(viewer.history, row) if row.outcome == "released" else None
    if after is None or after.victim_came_first:
        return after and "victim-came-back-first"
    if after.preemptor_started is not None or row.released_at is None:
        return None
    history = viewer.history
    fellows = history.evictions("preemptor_uid = ?", row.preemptor_uid)
    if any(each.outcome == "draining" for each in fellows):
        return None
    freed = max(each.released_at or 0 for each in fellows)
    later = history.spans("time", freed, history.now, "held IS NOT NULL")
    has_had_its_chance = history.now - freed >= _START_SECONDS or any(
        span.from_version > row.version and span.reserved_at == span.from_time and span.queue == row.queue
        for span in later
    )
    return "preemptor-never-ran" if has_had_its_chance else None


def _wasted(viewer: Viewer[KueueHistory], judged: list[Judged]) -> Iterator[Finding]:
    kinds = {each.eviction.id: kind for each in judged if (kind := _waste(viewer, each.eviction))}
    wasted = (each for each in judged if each.eviction.id in kinds)
    for group in _groups(wasted, lambda each: each.verdict.preemptor_queue):
        never_ran = sum(kinds[each.eviction.id] == "preemptor-never-ran" for each in group)
        yield finding("kueue/audit", "wasted-eviction", "warning", len(group), _evidence(viewer, group), never_ran)


def _unreleased(viewer: Viewer[KueueHistory], draining: list[Judged]) -> Iterator[Finding]:
    history = viewer.history
    for group in _groups(draining, lambda each: each.eviction.queue):
        states = [state for each in group if (state := history.state_of(each.eviction.uid))]
        has_reclaimed = any(state.reclaimed.counts for state in states)
        seconds = history.now - min(each.eviction.time for each in group)
        severity = "error" if seconds >= _DRAIN_SECONDS else "warning" if has_reclaimed else "info"
        details = seconds, seconds >= _DRAIN_SECONDS, has_reclaimed
        yield finding(
            "kueue/audit", "evicted-not-released", severity, len(group), _evidence(viewer, group, False), *details
        )


def _groups(judged: Iterable[Judged], key: Callable[[Judged], Hashable]) -> list[list[Judged]]:
    groups: dict[Hashable, list[Judged]] = {}
    for each in judged:
        groups.setdefault(key(each), []).append(each)
    return list(groups.values())


def _evidence(viewer: Viewer[KueueHistory], group: list[Judged], with_preemptors: bool = True) -> Evidence:
    """The preempting side comes first."""
    rows = [each.eviction for each in group]
    sides: list[tuple[str | None, str | None]] = []
    for each in group:
        sides += [(each.eviction.preemptor_uid, each.verdict.preemptor_queue)] if with_preemptors else []
        sides.append((each.eviction.uid, each.eviction.queue))
    uids = list(dict.fromkeys(uid for uid, _ in sides if uid))[:MOST_EVIDENCE]
    return Evidence(
        first=to_datetime(min(row.time for row in rows)),
        last=to_datetime(max(row.time for row in rows)),
        queues=list(dict.fromkeys(queue for _, queue in sides if queue))[:MOST_EVIDENCE],
        workloads=list(filter(None, map(viewer.workload, uids))),
        evictions=[row.id for row in rows[:MOST_EVIDENCE]],
    )
