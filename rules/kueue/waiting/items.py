"""Whether our arithmetic gives the items of Kueue's message: its shortfalls, capacities and unsuitable flavors."""

from typing import NamedTuple

from ...terms import FlavorResource
from ..quota.ledger import Ledger
from ..scheduling.decision import smallest
from ..scheduling.flavors import assign_flavors
from ..scheduling.requests import group_requests, pinned_to_one_flavor, uncovered
from ..snapshot import Snapshot
from ..workloads import Demand
from .messages import Excess, Statement
from .topology import TopologyFailure

_MOST_SUMS = 256


class _Size(NamedTuple):
    """What is asked of one quota. It is a range where a partial admission may leave pods out."""

    least: int
    most: int


def bears_out(
    snapshot: Snapshot, demand: Demand, statement: Statement, emptiest: Ledger, fullest: Ledger | None
) -> bool:
    """Whether Kueue could have written this while the use lay between two ledgers. `fullest` is None for no bound."""
    queue, sizes = demand.queue, _sizes(snapshot, demand)
    limits = not statement.ignores_limits

    def is_short(key: FlavorResource, amount: int) -> bool:
        most_free = emptiest.available(queue, key, limits)
        least_free = fullest.available(queue, key, limits) if fullest else 0
        # Until v0.9.0, a queue that was over its quota was short of more than it asked for.
        return any(
            size.least - most_free <= amount and min(amount, size.most) <= size.most - least_free
            for size in sizes.get(key, ())
        )

    def is_over_limit(key: FlavorResource) -> bool:
        quota = queue.quota(key)
        if quota.borrowing_limit is None or key not in sizes:
            return False
        largest = max(size.most for size in sizes[key])
        return fullest is None or fullest.used(queue, key) + largest > quota.nominal + quota.borrowing_limit

    def is_too_large(excess: Excess) -> bool:
        capacity = queue.potential.get(excess.key, 0)
        requests = [size.most for size in sizes.get(excess.key, ()) if size.most > capacity]
        return bool(requests) and excess.capacity in (None, capacity) and excess.requested in (None, *requests)

    ruled_out = _ruled_out(snapshot, demand)
    return all(
        all(is_short(key, amount) for key, amount in attempt.shortfalls.items())
        and all(map(is_over_limit, attempt.over_limit))
        and all(map(is_too_large, attempt.excesses))
        and all(mismatch.flavor in ruled_out or mismatch.kind == "not-allowed" for mismatch in attempt.mismatches)
        and set(attempt.uncovered) <= set(uncovered(snapshot, demand))
        for attempt in statement.attempts
    )


def bears_out_room(emptiest: Snapshot, fullest: Snapshot | None, demand: Demand, told: TopologyFailure) -> bool:
    """The same for the room that Kueue found on the nodes. Its message does not say on which flavor that was."""
    for requests in pinned_to_one_flavor(group_requests(emptiest, demand)):
        to_place = assign_flavors(emptiest, demand, requests).assignment.to_place
        most = emptiest.room.misfit(to_place)
        least = fullest.room.misfit(to_place) if fullest else most
        if to_place and (fullest is None or told.has_room_between(least, most)):
            return True
    return False


def _sizes(snapshot: Snapshot, demand: Demand) -> dict[FlavorResource, set[_Size]]:
    """A pod set's request comes on top of those of the earlier ones that took the same flavor, which can be any."""
    sizes: dict[FlavorResource, set[_Size]] = {}
    with_fewest_pods = group_requests(snapshot, smallest(snapshot, demand))
    for whole, fewest in zip(group_requests(snapshot, demand), with_fewest_pods, strict=False):
        for flavor in whole.flavors:
            for resource, most in whole.amounts.items():
                sums = sizes.setdefault((flavor, resource), set())
                least = fewest.amounts.get(resource, 0)
                earlier = [_Size(0, 0), *sorted(sums)[-_MOST_SUMS:]]
                sums.update(_Size(before.least + least, before.most + most) for before in earlier)
    return sizes


def _ruled_out(snapshot: Snapshot, demand: Demand) -> set[str]:
    """The flavors that some pod set cannot use."""
    return {
        flavor.name
        for request in group_requests(snapshot, demand)
        for group in demand.queue.spec.groups
        if not request.amounts.keys().isdisjoint(group.resources)
        for flavor in group.flavors
        if flavor.name not in request.flavors
    }
