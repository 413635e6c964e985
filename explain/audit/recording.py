"""Findings about the recording itself."""

from collections.abc import Iterator

from ...events.quantity import to_quantity
from ...events.queue_facts import QueueReported
from ...events.times import to_datetime
from ...projector.history import NOW, History
from ...rules.kueue.workloads import reported_use
from ..amounts import in_order
from ..answers.findings import Evidence, Finding
from ..findings import finding
from ..notes import cluster_notes
from ..periods import Period

_SETTLE_SECONDS = 30


def mismatches(history: History, end: int) -> Iterator[Finding]:
    """Status lags, so a queue is compared only once its status is newer than its workloads' last change."""
    if end < history.now:
        return
    scene = history.scene()
    changed: dict[str | None, int] = {}
    for span in history.spans("time", end - _SETTLE_SECONDS, end, "queue IS NOT NULL"):
        edges = (span.from_time, span.from_version), (span.to_time, span.to_version)
        recent = [version for time, version in edges if end - _SETTLE_SECONDS <= time <= end]
        changed[span.queue] = max([changed.get(span.queue, 0), *recent])
    for name, queue in scene.forest.queues.items():
        for event in history.reports(name, NOW, 1):
            assert isinstance(event.fact, QueueReported)
            theirs, ours = reported_use(event.fact), scene.ledger.use(queue)
            keys = [key for key in in_order({*theirs, *ours}) if theirs.get(key, 0) != ours.get(key, 0)]
            if keys and event.resource_version > changed.get(name, 0):
                amounts = (to_quantity(keys[0][1], use.get(keys[0], 0)) for use in (ours, theirs))
                evidence = Evidence(last=to_datetime(event.time), queues=[name])
                yield finding("audit", "usage-mismatch", "warning", 1, evidence, *keys[0], *amounts)


def gaps(history: History, period: Period) -> Iterator[Finding]:
    if notes := cluster_notes(history, period):
        yield finding("audit", "recording-gap", "warning", len(notes), Evidence(), notes)
