"""Adds what Kubernetes Events announced to a workload's evictions.

Whoever may create Events in a namespace can write anything in them. So an Event says something of a victim only if it
is in the victim's namespace. Kueue's Event on a preemptor elsewhere can only say who that preemptor is.
"""

from collections import defaultdict
from collections.abc import Iterable

from ...events.event import Event
from ...events.facts.kueue.workloads import PreemptionAnnounced
from ..rows import EvictionRow, WorkloadRow, eviction_id

_SAME_MOMENT = 2  # seconds by which the times of an eviction and of an Event that came at once may differ
_ByMinute = defaultdict[int, set[int]]  # the indexes of the rows. A job in a loop has thousands.


def with_announcements(victim: WorkloadRow, seen: list[EvictionRow], events: Iterable[Event]) -> list[EvictionRow]:
    """An Event fills in what a preemption's row lacks. One that matches no row proves a preemption."""
    rows, by_minute = seen.copy(), _ByMinute(set)
    for index, row in enumerate(rows):
        by_minute[row.time // 60].add(index)
    on_victim, on_preemptor = _Matcher(victim, by_minute), _Matcher(victim, by_minute)
    from_elsewhere: list[PreemptionAnnounced] = []
    for event in events:
        announced = event.fact
        if not isinstance(announced, PreemptionAnnounced) or announced.victim_namespace != victim.namespace:
            continue
        if announced.posted_in != victim.namespace:
            from_elsewhere.append(announced)
            continue
        matcher = on_victim if announced.preemptor_namespace is None else on_preemptor
        index = matcher.index_of(announced, rows)
        if index is None:
            index, key = len(rows), eviction_id(victim.uid, announced.at, rows)
            row = EvictionRow(key, victim.uid, event.resource_version, announced.at, "Preempted", reconstructed=True)
            rows.append(row._replace(is_only_announced=True))
        matcher.announced.add(index)
        rows[index] = _with_preemptor(_with_victim(rows[index], announced, rows[:index]), announced)
        by_minute[rows[index].time // 60].add(index)
    for announced in from_elsewhere:
        index = on_preemptor.index_of(announced, rows)
        if index is not None and rows[index].preemptor_uid == announced.preemption.preemptor_uid:
            on_preemptor.announced.add(index)
            rows[index] = _with_preemptor(rows[index], announced)
    return sorted(rows, key=lambda row: (row.time, row.version))


class _Matcher:
    """Pairs the Events on the victim, or those on its preemptors, with the runs whose end they announce.

    A busy Kueue dates an Event well after the eviction, even after the victim has started again. So a preemption that
    lacks its Event takes the next one that names its preemptor, however late.
    """

    def __init__(self, victim: WorkloadRow, by_minute: _ByMinute) -> None:
        self._by_minute = by_minute
        self._has_unseen_runs = victim.unseen_evictions > 0
        self.announced: set[int] = set()  # the indexes of the rows that have their Event

    def index_of(self, announced: PreemptionAnnounced, rows: list[EvictionRow]) -> int | None:
        """The nearest in time, and if possible one that lacks its Event."""

        def best_of(indexes: Iterable[int]) -> tuple[bool, int, int] | None:
            matching = (index for index in indexes if self._may_be_about(announced, index, rows[index]))
            ranks = ((index in self.announced, abs(rows[index].time - announced.at), index) for index in matching)
            return min(ranks, default=None)

        minute = announced.at // 60
        best = best_of(index for near in (minute - 1, minute, minute + 1) for index in self._by_minute[near])
        if best is None or best >= (False, 60):  # A better one may lie further away.
            best = best_of(range(len(rows)))
        return None if best is None else best[-1]

    def _may_be_about(self, announced: PreemptionAnnounced, index: int, row: EvictionRow) -> bool:
        preemptors = {announced.preemption.preemptor_uid, row.preemptor_uid} - {None}
        if row.reason != "Preempted" or len(preemptors) > 1:
            return False
        if announced.at <= row.time + _SAME_MOMENT:
            return row.time_is_bound or announced.at >= row.time - _SAME_MOMENT
        if row.reserved_again_at is not None and announced.at <= row.reserved_again_at:
            return True  # It had no other run to lose.
        may_have_lost_another_run = self._has_unseen_runs and row.reserved_again_at is not None
        return index not in self.announced and not may_have_lost_another_run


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
