"""Findings about queues that get less, or more, than their due."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import median

from ....events.times import to_datetime
from ....projector.kueue.contests import Overtaking, first_spans, overtaking
from ....projector.kueue.history import KueueHistory
from ....projector.moment import Moment
from ....projector.rows import SpanRow
from ....projector.usage import QueueUsage
from ....rules.kueue.scheduling.decision import decide
from ....rules.kueue.snapshot import Snapshot
from ....rules.kueue.workloads import Demand
from ...answers.findings import Evidence, Finding
from ...findings import MOST_EVIDENCE, finding
from ...viewer import AdminViewer

_WORDING = "kueue/audit"
_LONG_WAIT_SECONDS = 300
_RESERVATIONS_CHECKED = 50
_HEADS_CHECKED = 5
_OUTRANKED_FRACTION = 0.8
_LEAST_LEAD = 0.1  # Teams that mean the same urgency often differ by a few points, as each has its own class.


def findings(
    viewer: AdminViewer[KueueHistory], start: int, end: int, measured: dict[str, QueueUsage]
) -> Iterator[Finding]:
    snapshot = viewer.history.snapshot
    yield from _waiting_under_nominal(viewer, snapshot, end, measured)
    yield from _priority_inflation(viewer, snapshot, start, end)


def _waiting_under_nominal(
    viewer: AdminViewer[KueueHistory], snapshot: Snapshot, end: int, measured: dict[str, QueueUsage]
) -> Iterator[Finding]:
    """A short wait counts only if it goes on, and nothing that Kueue may do would end it."""
    history = viewer.history
    lines = history.lines
    for name, usage in sorted(measured.items()):
        queue = snapshot.forest.queues.get(name)
        if queue is None or not snapshot.setup.is_active(name):
            continue
        head = lines.head(queue) if end >= history.now else None
        stuck = [head.uid] if head and _is_stuck_under_nominal(snapshot, head) else []
        length, since = usage.longest_under_nominal
        if stuck or length >= _LONG_WAIT_SECONDS:
            evidence = Evidence(
                first=to_datetime(since) if length else None,
                last=to_datetime(since + length) if length else None,
                queues=[name],
                workloads=viewer.workloads(stuck, 1),
            )
            yield finding(_WORDING, "waiting-under-nominal", "warning", 1, evidence, usage.under_nominal, queue.policy)


def _is_stuck_under_nominal(snapshot: Snapshot, head: Demand) -> bool:
    decision = decide(snapshot, head)
    if decision.succeeds or not decision.assignment.contested:
        return False
    return snapshot.ledger.holds(head.queue, decision.assignment.request)


def _priority_inflation(
    viewer: AdminViewer[KueueHistory], snapshot: Snapshot, start: int, end: int
) -> Iterator[Finding]:
    """Finds a queue whose median priority is above that of most workloads in its tree, and which went first by it."""
    history = viewer.history
    priorities = _priorities_by_queue(snapshot, history.spans.passing(start - 1, end))
    for root in snapshot.forest.roots:
        queues = [node.name for node in root.walk() if node.is_queue and node.name in priorities]
        if len(queues) < 2:
            continue
        medians = {queue: median(priorities[queue]) for queue in queues}
        highest, runner_up, *_ = sorted(queues, key=lambda queue: medians[queue], reverse=True)
        others = set(queues) - {highest}
        other_priorities = sorted(priority for queue in others for priority in priorities[queue])
        outranked = other_priorities[int(len(other_priorities) * _OUTRANKED_FRACTION)]
        usual = max(medians[runner_up], outranked)
        if medians[highest] - usual <= _LEAST_LEAD * abs(usual):
            continue
        reservations = first_spans(history.spans.reserving_in(highest, start, end))
        latest = sorted(reservations, key=lambda span: span.from_version)[-_RESERVATIONS_CHECKED:]
        overtakings = list(filter(None, (_overtaking_by_priority(history, snapshot, span, others) for span in latest)))
        if overtakings:
            evidence = _overtaking_evidence(viewer, highest, overtakings)
            details = root.name, round(medians[highest]), round(medians[runner_up]), len(latest)
            yield finding(_WORDING, "priority-inflation", "warning", len(overtakings), evidence, *details)


def _priorities_by_queue(snapshot: Snapshot, spans: Iterable[SpanRow]) -> dict[str | None, list[int]]:
    """Each workload counts once in a queue, with the last priority that it had there."""
    by_queue_and_uid: defaultdict[str | None, dict[str, int]] = defaultdict(dict)
    for span in spans:
        queue = span.queue or snapshot.setup.queue_of(span.namespace, span.local_queue)
        by_queue_and_uid[queue][span.uid] = span.priority
    return {queue: list(by_uid.values()) for queue, by_uid in by_queue_and_uid.items()}


def _overtaking_by_priority(
    history: KueueHistory, snapshot: Snapshot, winner: SpanRow, other_queues: set[str]
) -> Overtaking | None:
    """Looks for an older workload of another queue that this reservation passed by its priority alone."""
    waiting = history.spans.at(Moment.after(winner.from_version - 1), "waiting")
    passed = [span for span in waiting if span.created < winner.created and span.priority < winner.priority]
    head_by_queue: dict[str, str] = {}
    for span in sorted(passed, key=lambda span: (-span.priority, span.created, span.uid)):
        queue = snapshot.setup.queue_of(span.namespace, span.local_queue)
        if queue in other_queues:
            head_by_queue.setdefault(queue, span.uid)
    for queue, uid in list(head_by_queue.items())[:_HEADS_CHECKED]:
        contest = overtaking(history, winner, uid, queue)
        if contest and contest.rule == "priority" and not contest.had_preempted:
            return contest
    return None


def _overtaking_evidence(viewer: AdminViewer[KueueHistory], queue: str, overtakings: list[Overtaking]) -> Evidence:
    uids = list(dict.fromkeys(uid for contest in overtakings for uid in (contest.winner.uid, contest.loser_uid)))
    return Evidence(
        first=to_datetime(overtakings[0].winner.from_time),
        last=to_datetime(overtakings[-1].winner.from_time),
        queues=[queue],
        workloads=list(filter(None, map(viewer.workload, uids[:MOST_EVIDENCE]))),
    )
