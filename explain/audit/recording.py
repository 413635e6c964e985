"""Findings about the recording itself."""

from collections.abc import Iterator

from ...events.quantity import to_quantity
from ...events.times import to_datetime
from ...projector.history import History
from ...projector.mismatches import mismatches
from ..amounts import in_order
from ..answers.findings import Evidence, Finding
from ..findings import finding
from ..notes import cluster_notes
from ..periods import Period


def usage(history: History, end: int) -> Iterator[Finding]:
    scene = history.scene()
    for name, time, ours, theirs in mismatches(
        history, scene, scene.forest.queues.values() if end >= history.now else ()
    ):
        key = next(key for key in in_order({*theirs, *ours}) if theirs.get(key) != ours.get(key))
        amounts = (to_quantity(key[1], use.get(key, 0)) for use in (ours, theirs))
        evidence = Evidence(last=to_datetime(time), queues=[name])
        yield finding("audit", "usage-mismatch", "warning", 1, evidence, *key, *amounts)


def gaps(history: History, period: Period) -> Iterator[Finding]:
    if notes := cluster_notes(history, period):
        yield finding("audit", "recording-gap", "warning", len(notes), Evidence(), notes)
