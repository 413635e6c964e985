"""What would keep a workload out even if nobody else used anything. Each "never" here has a proof."""

from collections.abc import Callable, Iterator
from itertools import islice

from ...terms import FlavorResource, Use
from ..scheduling.decision import decide, smallest
from ..scheduling.flavors import Mode
from ..scheduling.requests import GroupRequest, GroupRequests, group_requests, uncovered
from ..scheduling.suitability import Mismatch, mismatches
from ..snapshot import Snapshot
from ..workloads import Demand
from .diagnosis import Diagnosis, Placement
from .shortfalls import shortfalls

_MOST_STEPS = 20_000  # The choices of flavor grow exponentially with the pod sets.


def why_never(snapshot: Snapshot, demand: Demand) -> Diagnosis | None:
    """Also gives `flavor-order`, which is no "never": it fits the empty queue, but not by Kueue's search."""
    if resources := uncovered(snapshot, demand):
        return Diagnosis("resource-not-covered", tuple(resources))
    demand = smallest(snapshot, demand)
    requests = group_requests(snapshot, demand)
    if without_flavor := tuple(request for request in requests if not request.flavors):
        ruled_out = unsuitable(snapshot, demand, without_flavor)
        flavors = tuple(dict.fromkeys(mismatch.flavor for mismatch in ruled_out))
        return Diagnosis("no-matching-flavor", flavors, mismatches=ruled_out)
    empty = emptied(snapshot).by_quota_alone()
    decision = decide(empty, demand)
    if decision.mode == Mode.FIT:
        return None
    placements = fitting_placements(requests, lambda key: demand.queue.potential.get(key, 0))
    if placements is not None:
        return Diagnosis("flavor-order", placements=placements)
    beyond_capacity = shortfalls(empty, decision)
    resources = sorted({resource for (_, resource), *_ in beyond_capacity})
    return Diagnosis("too-large", tuple(resources), beyond_capacity, mismatches=unsuitable(snapshot, demand, requests))


def emptied(snapshot: Snapshot) -> Snapshot:
    return snapshot.without(snapshot.holdings.values())


def unsuitable(snapshot: Snapshot, demand: Demand, requests: GroupRequests) -> tuple[Mismatch, ...]:
    """The flavors that these requests cannot use, and why."""

    def could_hold(request: GroupRequest, flavor: str) -> bool:
        return all(
            amount <= demand.queue.potential.get(key, 0) for key, amount in request.on_top_of({}, flavor).items()
        )

    ruled_out = (
        mismatch._replace(could_hold=could_hold(request, mismatch.flavor))
        for request in requests
        for group in demand.queue.spec.groups
        if not request.amounts.keys().isdisjoint(group.resources)
        for mismatch in mismatches(snapshot, demand, request.pod_sets, group)
    )
    return tuple(dict.fromkeys(ruled_out))


def fitting_placements(requests: GroupRequests, room: Callable[[FlavorResource], int]) -> tuple[Placement, ...] | None:
    """Flavors on which all the requests fit together. Unlike Kueue's, this search goes back on a choice.

    None proves that there are none. If the search is too long to finish, the result is empty.
    """

    def choices(flavors: tuple[str, ...], assigned: Use) -> Iterator[tuple[str, ...]]:
        yield flavors
        for request in requests[len(flavors) :][:1]:
            for flavor in request.flavors:
                wanted = request.on_top_of(assigned, flavor)
                if all(amount <= room(key) for key, amount in wanted.items()):
                    yield from choices((*flavors, flavor), assigned | wanted)

    steps = 0
    for flavors in islice(choices((), {}), _MOST_STEPS):
        steps += 1
        if len(flavors) == len(requests):
            with_a_choice = (pair for pair in zip(requests, flavors, strict=True) if len(pair[0].flavors) > 1)
            return tuple(
                Placement(pod_set.name, flavor) for request, flavor in with_a_choice for pod_set in request.pod_sets
            )
    return () if steps == _MOST_STEPS else None
