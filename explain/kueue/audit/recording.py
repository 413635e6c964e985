"""Findings about our own sums."""

from collections.abc import Iterator

from ....events.quantity import to_quantity
from ....events.times import to_datetime
from ....projector.kueue.history import KueueHistory
from ....projector.kueue.mismatches import mismatches
from ...amounts import in_order
from ...answers.findings import Evidence, Finding
from ...findings import finding


def usage(history: KueueHistory, end: int) -> Iterator[Finding]:
    snapshot = history.present
    for name, time, ours, theirs in mismatches(
        history, snapshot, snapshot.forest.queues.values() if end >= history.now else ()
    ):
        key = next(key for key in in_order({*theirs, *ours}) if theirs.get(key) != ours.get(key))
        amounts = (to_quantity(key[1], use.get(key, 0)) for use in (ours, theirs))
        evidence = Evidence(last=to_datetime(time), queues=[name])
        yield finding("kueue/audit", "usage-mismatch", "warning", 1, evidence, *key, *amounts)
