"""The workloads that wait in one queue during a replay. Mirrors `ClusterQueue` in pkg/cache/queue/cluster_queue.go."""

from collections.abc import Callable, Hashable
from heapq import heappop, heappush

from ..recent_usage import LocalQueueKey
from ..scheduling.heads import line_order
from ..workloads import Demand

_Entry = tuple[tuple[float, int, float, str], int, Demand]  # its order, a serial number for ties, and the demand
_HeapsByShape = dict[Hashable, list[_Entry]]


class Line:
    """A workload is either active, or parked until something changes. Kueue calls the parked ones inadmissible.

    A head that fails is parked with all that have the same shape, since each of them would fail too. So there is a
    heap for each shape. An entry stays in its heap when its workload leaves, and is dropped when it comes to the top.
    """

    def __init__(self, recent_usage: Callable[[LocalQueueKey], float] = lambda _: 0) -> None:
        self._recent_usage = recent_usage
        self._active: _HeapsByShape = {}
        self._parked: _HeapsByShape = {}
        self._serial = 0
        self.members: dict[str, Demand] = {}  # by UID
        self.pinned: Demand | None = None  # It waits for its victims, in front of all that have used no less.
        self.preemptor_uid: str | None = None  # It waits for its victims, whether or not that pins it.

    def join(self, demand: Demand, parks_by_shape: bool = False) -> None:
        """Mirrors `PushOrUpdate`."""
        self.members[demand.uid] = demand
        self._serial += 1
        shape = _shape(demand)
        heaps = self._parked if parks_by_shape and shape in self._parked else self._active
        heappush(heaps.setdefault(shape, []), (line_order(demand), self._serial, demand))

    def head(self) -> Demand | None:
        for shape, heap in list(self._active.items()):
            while heap:
                _, _, first = heap[0]
                if self._is_member(first):
                    break
                heappop(heap)
            if not heap:
                del self._active[shape]
        firsts = [demand for _, _, demand in (heap[0] for heap in self._active.values())]
        if self.pinned and self._is_member(self.pinned):
            firsts.append(self.pinned)
        return min(firsts, key=self._order, default=None)

    def park(self, demand: Demand) -> None:
        """Mirrors `handleInadmissibleHash`."""
        self.pinned = self.preemptor_uid = None
        shape = _shape(demand)
        _merge_into(self._parked, shape, self._active.pop(shape, []))

    def wake(self) -> None:
        """Mirrors `queueInadmissibleWorkloads` in pkg/cache/queue/inadmissible_workloads.go."""
        while self._parked:
            shape, heap = self._parked.popitem()
            _merge_into(self._active, shape, heap)

    def _order(self, demand: Demand) -> tuple[float, bool, tuple[int, float, str]]:
        """Usage changes while they wait, so it is looked up each time."""
        return self._recent_usage(demand.local_queue), demand is not self.pinned, line_order(demand)[1:]

    def _is_member(self, demand: Demand) -> bool:
        """A workload that has joined again has another demand, and its old entry does not count."""
        return self.members.get(demand.uid) is demand


def _shape(demand: Demand) -> Hashable:
    """All that a decision depends on. Workloads of one size share one `pod_sets` object, so its identity will do."""
    age_counts = demand.policy.within_queue == "LowerOrNewerEqualPriority"
    age = demand.queued_at if age_counts else None
    # Under admission fair sharing, only the workloads of one LocalQueue keep their order among themselves.
    local_queue = demand.local_queue if demand.policy.admission_mode else None
    return demand.priority, id(demand.pod_sets), demand.allowed_flavors, age, local_queue


def _merge_into(heaps: _HeapsByShape, shape: Hashable, heap: list[_Entry]) -> None:
    smaller, larger = sorted((heap, heaps.get(shape, [])), key=len)
    for entry in smaller:
        heappush(larger, entry)
    heaps[shape] = larger
