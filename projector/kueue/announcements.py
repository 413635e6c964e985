"""Adds what Kubernetes Events announced to a workload's evictions.

Whoever may create Events in a namespace can write anything in them. So an Event says something of a victim only if it
is in the victim's namespace. Kueue's Event on a preemptor elsewhere can only say who that preemptor is.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import islice

from ...events.event import Event
from ...events.facts.kueue.workloads import PreemptionAnnounced
from ..rows import EvictionRow, WorkloadRow, eviction_id, id_of_repeat

_SAME_MOMENT = 2  # seconds by which the times of an eviction and of an Event that came at once may differ
_MOST_TRIED = 100  # rows for one Event, the nearest in time. A loop has thousands, and anyone may post as many Events.


def with_announcements(victim: WorkloadRow, seen: list[EvictionRow], events: Iterable[Event]) -> list[EvictionRow]:
    """An Event fills in what a preemption's row lacks. One that matches no row proves a preemption."""
    rows, times = seen.copy(), _Times(seen)
    on_victim, on_preemptor = _Matcher(victim, times), _Matcher(victim, times)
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
            index, key = len(rows), id_of_repeat(victim.uid, announced.at, times.count(announced.at))
            row = EvictionRow(key, victim.uid, event.resource_version, announced.at, "Preempted", reconstructed=True)
            rows.append(row._replace(is_only_announced=True))
            times.add(announced.at, index)
        elif rows[index].time_is_bound:  # The Event has the time itself.
            times.move(rows[index].time, announced.at, index)
            key = eviction_id(victim.uid, announced.at, rows[:index])
            rows[index] = rows[index]._replace(id=key, time=announced.at, time_is_bound=False)
        matcher.announced.add(index)
        rows[index] = _with_preemptor(_with_victim(rows[index], announced), announced)
    for announced in from_elsewhere:
        index = on_preemptor.index_of(announced, rows)
        if index is not None and rows[index].preemptor_uid == announced.preemption.preemptor_uid:
            on_preemptor.announced.add(index)
            rows[index] = _with_preemptor(rows[index], announced)
    return sorted(rows, key=lambda row: (row.time, row.version))


class _Times:
    """The time of each row with its index, in order."""

    def __init__(self, rows: list[EvictionRow]) -> None:
        self._sorted = sorted((row.time, index) for index, row in enumerate(rows))

    def add(self, time: int, index: int) -> None:
        insort(self._sorted, (time, index))

    def move(self, old_time: int, time: int, index: int) -> None:
        del self._sorted[bisect_left(self._sorted, (old_time, index))]
        self.add(time, index)

    def count(self, time: int) -> int:
        return self._start_of(time + 1) - self._start_of(time)

    def nearest_first(self, time: int) -> Iterator[tuple[int, int]]:
        """The distance of each row in seconds, and its index."""
        middle = self._start_of(time)
        sides = range(middle - 1, -1, -1), range(middle, len(self._sorted))
        entries = (map(self._sorted.__getitem__, side) for side in sides)
        return merge(*(((abs(at - time), index) for at, index in side) for side in entries))

    def _start_of(self, time: int) -> int:
        return bisect_left(self._sorted, (time, 0))


class _Matcher:
    """Pairs the Events on the victim, or those on its preemptors, with the runs whose end they announce.

    A busy Kueue dates an Event well after the eviction, even after the victim has started again. So a preemption that
    lacks its Event takes the next one that names its preemptor, however late.
    """

    def __init__(self, victim: WorkloadRow, times: _Times) -> None:
        self._times = times
        self._has_unseen_runs = victim.unseen_evictions > 0
        self.announced: set[int] = set()  # the indexes of the rows that have their Event

    def index_of(self, announced: PreemptionAnnounced, rows: list[EvictionRow]) -> int | None:
        """The nearest in time, and if possible one that lacks its Event."""
        ranks: list[tuple[bool, int, int]] = []
        furthest = None  # that is still worth trying
        for distance, index in islice(self._times.nearest_first(announced.at), _MOST_TRIED):
            if furthest is not None and distance > furthest:
                break
            if self._may_be_about(announced, index, rows[index]):
                ranks.append((index in self.announced, distance, index))
                furthest = furthest if index in self.announced else distance
        return min(ranks)[-1] if ranks else None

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


def _with_victim(row: EvictionRow, announced: PreemptionAnnounced) -> EvictionRow:
    preemption = announced.preemption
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
