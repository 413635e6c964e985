"""The order in which candidates are tried. Kueue has this in pkg/scheduler/preemption/common/ordering.go."""

from collections.abc import Callable
from heapq import merge

from ..quota.tree import ResourceNode
from ..snapshot import Snapshot
from ..workloads import Demand, Holding

_Position = Callable[[Holding], tuple[bool, bool, int, float, str]]
_MOST_SORTED_AS_GO_DOES = 100  # That takes quadratic time.


def candidate_order(demand: Demand) -> _Position:
    """The sort key of candidates. Mirrors `CandidatesOrdering`, but for admission fair sharing."""
    return lambda holding: (
        not holding.evicted,  # One that is already on its way out costs nothing more.
        holding.queue is demand.queue,  # Borrowers go before the preemptor's own queue.
        holding.priority,
        -holding.reserved_at,  # The latest to start has the least work to lose.
        holding.uid,
    )


def in_order(snapshot: Snapshot, demand: Demand, holdings: list[Holding]) -> list[Holding]:
    """Under admission fair sharing, the LocalQueue that has used most loses its workloads first, at any priority.

    That only compares two workloads of one queue, so among several queues it is no consistent order. What Kueue's
    sort makes of it then depends on the order in which the workloads come, which is chance.
    """
    position = candidate_order(demand)
    ordered = sorted(holdings, key=position)
    if not (snapshot.behaviour.victims_by_usage and snapshot.setup.queues_by_usage):
        return ordered
    by_queue: dict[ResourceNode, list[Holding]] = {}
    for holding in ordered:
        by_queue.setdefault(holding.queue, []).append(holding)
    by_usage = [
        sorted(of_queue, key=lambda holding: (not holding.evicted, -snapshot.recent_usage_of(holding)))
        for of_queue in by_queue.values()
    ]
    if by_usage == list(by_queue.values()):
        return ordered
    local_queues = {holding.local_queue for holding in ordered}
    are_namesakes = len({name for _, name in local_queues}) < len(local_queues)
    is_consistent = len(by_queue.keys() - {demand.queue}) <= 1 and not are_namesakes
    if is_consistent or len(ordered) > _MOST_SORTED_AS_GO_DOES:
        return list(merge(*by_usage, key=position))
    chance = snapshot.chance
    arrivals = [holding for of_queue in chance.shuffled(by_usage) for holding in chance.shuffled(of_queue)]
    return _insertion_sorted(snapshot, position, arrivals)


def _insertion_sorted(snapshot: Snapshot, position: _Position, arrivals: list[Holding]) -> list[Holding]:
    """As Go sorts a short list."""
    ordered: list[Holding] = []
    for holding in arrivals:
        index = len(ordered)
        while index and _goes_first(snapshot, position, holding, ordered[index - 1]):
            index -= 1
        ordered.insert(index, holding)
    return ordered


def _goes_first(snapshot: Snapshot, position: _Position, one: Holding, other: Holding) -> bool:
    """Kueue tells LocalQueues apart by name alone here, even if they are in different namespaces."""
    (_, one_name), (_, other_name) = one.local_queue, other.local_queue
    if one.evicted == other.evicted and one.queue is other.queue and one_name != other_name:
        one_usage, other_usage = snapshot.recent_usage_of(one), snapshot.recent_usage_of(other)
        if one_usage != other_usage:
            return one_usage > other_usage
    return position(one) < position(other)
