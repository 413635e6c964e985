"""Holds the use that we add up against the use in each ClusterQueue's status."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...events.facts.configuration import QueueReported
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.workloads import reported_use
from ...rules.terms import Use
from ..history import once_per_history
from ..moment import FOREVER
from .history import KueueHistory

_SETTLE_SECONDS = 30


class Mismatch(NamedTuple):
    queue: str
    time: int
    ours: Use
    theirs: Use


def mismatches(history: KueueHistory, snapshot: Snapshot, queues: Iterable[ResourceNode]) -> Iterator[Mismatch]:
    """Status lags, so a queue is compared only once its status is newer than its workloads' last change."""
    last_changes = _recent_changes(history)
    for queue in queues:
        for event in history.reports(queue.name, FOREVER, 1):
            assert isinstance(event.fact, QueueReported)
            ours = {key: amount for key, amount in snapshot.ledger.use(queue).items() if amount}
            theirs = reported_use(event.fact)
            if ours != theirs and event.resource_version > last_changes.get(queue.name, 0):
                yield Mismatch(queue.name, event.time, ours, theirs)


def is_usage_in_doubt(history: KueueHistory, queues: list[ResourceNode]) -> bool:
    """Whether a workload of these queues may be gone unseen, or Kueue reports another use than we add up."""
    return _is_usage_in_doubt(history, tuple(queues))


def is_disputed(history: KueueHistory, queue: ResourceNode, uid: str) -> bool:
    """Whether the queue reports less of what this workload holds than we add up or, if it holds nothing, more."""
    snapshot = history.snapshot
    held = [key for holding in snapshot.held_in(queue) if holding.uid == uid for key in holding.use]
    for _, _, ours, theirs in mismatches(history, snapshot, [queue]):
        if held:
            return any(theirs.get(key, 0) < ours.get(key, 0) for key in held)
        return any(amount > ours.get(key, 0) for key, amount in theirs.items())
    return False


@once_per_history
def _is_usage_in_doubt(history: KueueHistory, queues: tuple[ResourceNode, ...]) -> bool:
    snapshot = history.snapshot
    holders = (holding.uid for queue in queues for holding in snapshot.held_in(queue))
    return not history.unlisted.isdisjoint(holders) or any(mismatches(history, snapshot, queues))


def _recent_changes(history: KueueHistory) -> dict[str | None, int]:
    """For each queue whose status may not have settled, the resourceVersion of its workloads' last change."""
    start, end = history.now - _SETTLE_SECONDS, history.now
    last_changes: dict[str | None, int] = {}
    for span in history.spans.during("time", start, end, "reserving"):
        for time, version in (span.from_time, span.from_version), (span.to_time, span.to_version):
            if start <= time <= end:
                last_changes[span.queue] = max(last_changes.get(span.queue, 0), version)
    return last_changes
