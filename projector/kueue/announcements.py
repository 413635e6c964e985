"""Adds what Kubernetes Events announced to a workload's evictions.

Whoever may create Events in a namespace can write anything in them. So an Event says something of a victim only if it
is in the victim's namespace. Kueue's Event on a preemptor elsewhere can only say who that preemptor is.
"""

from collections.abc import Iterable

from ...events.event import Event
from ...events.facts.kueue.workloads import PreemptionAnnounced
from ..rows import EvictionRow, WorkloadRow, eviction_id

_SAME_MOMENT = 2  # seconds between an eviction and the Event about it


def with_announcements(victim: WorkloadRow, seen: list[EvictionRow], events: Iterable[Event]) -> list[EvictionRow]:
    """An Event fills in what a preemption's row lacks. One that matches no row proves a preemption."""
    rows = seen.copy()
    from_elsewhere: list[PreemptionAnnounced] = []
    for event in events:
        announced = event.fact
        if not isinstance(announced, PreemptionAnnounced) or announced.victim_namespace != victim.namespace:
            continue
        if announced.posted_in != victim.namespace:
            from_elsewhere.append(announced)
            continue
        index = _nearest(announced, rows)
        if index is None:
            index, key = len(rows), eviction_id(victim.uid, announced.at, rows)
            row = EvictionRow(key, victim.uid, event.resource_version, announced.at, "Preempted", reconstructed=True)
            rows.append(row._replace(is_only_announced=True))
        rows[index] = _with_preemptor(_with_victim(rows[index], announced, rows[:index]), announced)
    for announced in from_elsewhere:
        index = _nearest(announced, rows)
        if index is not None and rows[index].preemptor_uid == announced.preemption.preemptor_uid:
            rows[index] = _with_preemptor(rows[index], announced)
    return sorted(rows, key=lambda row: (row.time, row.version))


def _nearest(announced: PreemptionAnnounced, rows: list[EvictionRow]) -> int | None:
    """The index of the row that it is about."""
    matching = (index for index, row in enumerate(rows) if _may_be_about(announced, row))
    return min(matching, key=lambda index: abs(rows[index].time - announced.at), default=None)


def _may_be_about(announced: PreemptionAnnounced, row: EvictionRow) -> bool:
    preemptors = {announced.preemption.preemptor_uid, row.preemptor_uid} - {None}
    is_in_time = abs(row.time - announced.at) <= _SAME_MOMENT or (row.time_is_bound and announced.at <= row.time)
    return row.reason == "Preempted" and len(preemptors) <= 1 and is_in_time


def _with_victim(row: EvictionRow, announced: PreemptionAnnounced, earlier: list[EvictionRow]) -> EvictionRow:
    preemption = announced.preemption
    if row.time_is_bound:
        row = row._replace(id=eviction_id(row.uid, announced.at, earlier), time=announced.at, time_is_bound=False)
    if row.reconstructed and announced.victim_priority is not None:  # A list shows only today's.
        row = row._replace(priority=announced.victim_priority)
    return row._replace(
        message=row.message or announced.message,
        queue=row.queue or announced.victim_queue or preemption.victim_queue,
        preemption_reason=row.preemption_reason or preemption.reason,
        wording=row.wording or preemption.wording,
        preemptor_uid=row.preemptor_uid or preemption.preemptor_uid,
        said_queue=row.said_queue or preemption.preemptor_queue,
    )


def _with_preemptor(row: EvictionRow, announced: PreemptionAnnounced) -> EvictionRow:
    return row._replace(
        said_namespace=row.said_namespace or announced.preemptor_namespace,
        said_name=row.said_name or announced.preemptor_name,
        said_priority=announced.preemptor_priority if row.said_priority is None else row.said_priority,
    )
