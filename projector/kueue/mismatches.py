"""Holds the use that we add up against the use in each ClusterQueue's status."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...events.facts.configuration import QueueReported
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.workloads import reported_use
from ...rules.terms import Use
from ..rows import NOW
from .history import KueueHistory

_SETTLE_SECONDS = 30


class Mismatch(NamedTuple):
    queue: str
    time: int
    ours: Use
    theirs: Use


def mismatches(history: KueueHistory, snapshot: Snapshot, queues: Iterable[ResourceNode]) -> Iterator[Mismatch]:
    """Status lags, so a queue is compared only once its status is newer than its workloads' last change."""
    now, changed = history.now, dict[str | None, int]()
    for span in history.spans("time", now - _SETTLE_SECONDS, now, "queue IS NOT NULL"):
        edges = (span.from_time, span.from_version), (span.to_time, span.to_version)
        recent = [version for time, version in edges if now - _SETTLE_SECONDS <= time <= now]
        changed[span.queue] = max([changed.get(span.queue, 0), *recent])
    for queue in queues:
        for event in history.reports(queue.name, NOW, 1):
            assert isinstance(event.fact, QueueReported)
            ours = {key: amount for key, amount in snapshot.ledger.use(queue).items() if amount}
            if ours != (theirs := reported_use(event.fact)) and event.resource_version > changed.get(queue.name, 0):
                yield Mismatch(queue.name, event.time, ours, theirs)
