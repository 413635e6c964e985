"""Finds the queues whose recorded workloads do not add up to the usage that Kueue reported."""

from collections.abc import Iterator

from ....events.quantity import to_quantity
from ....events.times import to_datetime
from ....projector.kueue.history import KueueHistory
from ....projector.kueue.mismatches import mismatches
from ...amounts import in_order
from ...answers.findings import Evidence, Finding
from ...findings import finding


def findings(history: KueueHistory, end: int) -> Iterator[Finding]:
    if end < history.now:  # Only the present usage is compared.
        return
    snapshot = history.snapshot
    for queue, time, summed, reported in mismatches(history, snapshot, snapshot.forest.queues.values()):
        key = next(key for key in in_order({*reported, *summed}) if reported.get(key) != summed.get(key))
        flavor, resource = key
        quantities = to_quantity(resource, summed.get(key, 0)), to_quantity(resource, reported.get(key, 0))
        evidence = Evidence(last=to_datetime(time), queues=[queue])
        was_listed = history.gaps.last_listed >= time
        yield finding(
            "kueue/audit", "usage-mismatch", "warning", 1, evidence, flavor, resource, *quantities, was_listed
        )
