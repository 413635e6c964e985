"""The line of one queue in a replay."""

from collections.abc import Hashable
from heapq import heappop, heappush

from ..waiting.in_line import line_order
from ..workloads import Demand

_Entry = tuple[tuple[int, float, str], int, Demand]


class Line:
    """A head that fails is parked with all that are just like it, since each of them would fail too."""

    def __init__(self) -> None:
        self._active: dict[Hashable, list[_Entry]] = {}
        self._parked: dict[Hashable, list[_Entry]] = {}
        self._joined = 0
        self.members: dict[str, Demand] = {}
        self.pinned: Demand | None = None  # It waits for its victims, in front of all.

    def join(self, demand: Demand) -> None:
        self.members[demand.uid], self._joined = demand, self._joined + 1
        heappush(self._active.setdefault(_likeness(demand), []), (line_order(demand), self._joined, demand))

    def head(self) -> Demand | None:
        if self.pinned and self._is_member(self.pinned):
            return self.pinned
        for likeness, heap in list(self._active.items()):
            while heap and not self._is_member(heap[0][2]):
                heappop(heap)
            if not heap:
                del self._active[likeness]
        return min(heap[0] for heap in self._active.values())[2] if self._active else None

    def park(self, demand: Demand) -> None:
        likeness, self.pinned = _likeness(demand), None
        _move(self._active.pop(likeness, []), self._parked, likeness)

    def wake(self) -> None:
        while self._parked:
            likeness, heap = self._parked.popitem()
            _move(heap, self._active, likeness)

    def _is_member(self, demand: Demand) -> bool:
        return self.members.get(demand.uid) is demand


def _likeness(demand: Demand) -> Hashable:
    """Workloads of one size share their `pod_sets`."""
    age_counts = demand.policy.within_queue == "LowerOrNewerEqualPriority"
    return demand.priority, id(demand.pod_sets), demand.allowed_flavors, demand.queued_at if age_counts else None


def _move(heap: list[_Entry], into: dict[Hashable, list[_Entry]], likeness: Hashable) -> None:
    fewer, more = sorted((heap, into.get(likeness, [])), key=len)
    for entry in fewer:
        heappush(more, entry)
    into[likeness] = more
