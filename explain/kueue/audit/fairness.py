"""Findings about queues that get less, or more, than their due."""

from collections.abc import Iterator
from statistics import median

from ....events.times import to_datetime
from ....projector.kueue.contests import Overtaking, first_spans, overtaking
from ....projector.kueue.history import KueueHistory
from ....projector.kueue.lines import RecordedLines
from ....projector.rows import NOW, SpanRow
from ....projector.usage import QueueUsage
from ....rules.kueue.scheduling.decision import decide
from ....rules.kueue.snapshot import Snapshot
from ...answers.findings import Evidence, Finding
from ...findings import MOST_EVIDENCE, finding
from ...viewer import Viewer

_LONG_WAIT = 300
_RESERVATIONS_CHECKED = 50
_OUTRANKED = 0.8


def findings(viewer: Viewer[KueueHistory], start: int, end: int, measured: dict[str, QueueUsage]) -> Iterator[Finding]:
    snapshot = viewer.history.present
    yield from _under_nominal(viewer, snapshot, end, measured)
    yield from _inflation(viewer, snapshot, start, end)


def _under_nominal(
    viewer: Viewer[KueueHistory], snapshot: Snapshot, end: int, measured: dict[str, QueueUsage]
) -> Iterator[Finding]:
    """A short wait counts only if it goes on, and nothing that Kueue may do would end it."""
    history = viewer.history
    lines = RecordedLines(history, snapshot, NOW)
    for name, usage in sorted(measured.items()):
        if (queue := snapshot.forest.queues.get(name)) is None or not snapshot.setup.is_active(name):
            continue
        head = lines.head(queue) if end >= history.now else None
        decision = decide(snapshot, head) if head else None
        request = (
            decision.assignment.request
            if decision and decision.assignment.contested and not decision.succeeds
            else None
        )
        is_stuck = request is not None and snapshot.ledger.holds(queue, request)
        length, since = usage.longest_under_nominal
        if is_stuck or length >= _LONG_WAIT:
            evidence = Evidence(
                first=to_datetime(since) if length else None,
                last=to_datetime(since + length) if length else None,
                queues=[name],
                workloads=viewer.workloads([head.uid], 1) if head and is_stuck else [],
            )
            yield finding(
                "kueue/audit", "waiting-under-nominal", "warning", 1, evidence, usage.under_nominal, queue.policy
            )


def _inflation(viewer: Viewer[KueueHistory], snapshot: Snapshot, start: int, end: int) -> Iterator[Finding]:
    """A queue whose typical priority is above that of most workloads in its tree, and which went first by it."""
    history = viewer.history
    spans = list(history.spans("time", start - 1, end))
    priorities: dict[str | None, dict[str, int]] = {}
    for span in spans:
        name = span.queue or snapshot.setup.queue_of(span.namespace, span.local_queue)
        priorities.setdefault(name, {})[span.uid] = span.priority
    for root in snapshot.forest.roots:
        names = [node.name for node in root.walk() if node.is_queue and node.name in priorities]
        ranked = sorted(((median(priorities[name].values()), name) for name in names), reverse=True)
        if len(ranked) < 2 or ranked[0][0] == ranked[1][0]:
            continue
        (typical, name), others = ranked[0], {other for _, other in ranked[1:]}
        rest = sorted(priority for other in others for priority in priorities[other].values())
        if typical <= rest[int(len(rest) * _OUTRANKED)]:
            continue
        begun = [span for span in first_spans(iter(spans)) if span.queue == name and span.from_time >= start]
        latest = sorted(begun, key=lambda span: span.from_version)[-_RESERVATIONS_CHECKED:]
        if jumps := [jump for span in latest if (jump := _jump(history, snapshot, span, others))]:
            uids = dict.fromkeys(uid for jump in jumps for uid in (jump.winner.uid, jump.loser_uid))
            evidence = Evidence(
                first=to_datetime(jumps[0].winner.from_time),
                last=to_datetime(jumps[-1].winner.from_time),
                queues=[name],
                workloads=list(filter(None, map(viewer.workload, list(uids)[:MOST_EVIDENCE]))),
            )
            details = root.name, round(typical), round(ranked[1][0]), len(latest)
            yield finding("kueue/audit", "priority-inflation", "warning", len(jumps), evidence, *details)


def _jump(history: KueueHistory, snapshot: Snapshot, winner: SpanRow, others: set[str]) -> Overtaking | None:
    version = winner.from_version - 1
    waiting = history.spans("version", version, version, "phase = 'waiting'")
    passed = sorted(
        (span for span in waiting if span.created < winner.created and span.priority < winner.priority),
        key=lambda span: (-span.priority, span.created, span.uid),
    )
    heads: dict[str | None, str] = {}
    for span in passed:
        heads.setdefault(snapshot.setup.queue_of(span.namespace, span.local_queue), span.uid)
    tried = [(uid, name) for name, uid in heads.items() if name in others and name][:5]
    found = (overtaking(history, winner, uid, name) for uid, name in tried)
    return next((each for each in found if each and each.rule == "priority" and not each.had_preempted), None)
