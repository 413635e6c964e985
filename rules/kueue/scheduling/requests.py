"""Splits a workload's request by resource group, and lists the flavors that suit each part.

The resources of one group, such as CPU and memory, come from the same nodes, so a pod set gets one flavor for them
all. Kueue has this in pkg/scheduler/flavorassigner/flavorassigner.go.
"""

from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import NamedTuple

from ....events.facts.kueue.workloads import PodSet
from ....events.facts.values import Amounts
from ...terms import Use
from ..snapshot import Snapshot
from ..workloads import Demand, PodSetRequest
from .suitability import suitable_flavors

_MOST_COMBINATIONS = 64  # Their number grows exponentially with the pod sets.


class GroupRequest(NamedTuple):
    """What one pod set asks of one resource group, and the flavors that suit it, in the queue's order.

    Pod sets with one `podSetGroupName` ask together.
    """

    amounts: Amounts
    flavors: tuple[str, ...]
    pod_sets: tuple[PodSet, ...] = ()

    def on_top_of(self, assigned: Use, flavor: str) -> Use:
        """What the workload needs of a flavor if this request takes it, after what its earlier ones were `assigned`."""
        return {
            (flavor, resource): amount + assigned.get((flavor, resource), 0)
            for resource, amount in self.amounts.items()
        }


GroupRequests = tuple[GroupRequest, ...]


def group_requests(snapshot: Snapshot, demand: Demand) -> GroupRequests:
    """Mirrors the loop over pod sets and resources in `assignFlavors`."""
    requests: list[GroupRequest] = []
    for together in _placed_together(demand.pod_sets):
        pod_sets = tuple(request.pod_set for request in together)
        totals: Amounts = {}
        for request in together:
            # A queue may put a quota on the number of pods.
            for resource, amount in (request.totals | {"pods": request.pods}).items():
                totals[resource] = totals.get(resource, 0) + amount
        for group in demand.queue.spec.groups:
            amounts = {resource: totals[resource] for resource in group.resources if resource in totals}
            if amounts:
                flavors = suitable_flavors(snapshot, demand, pod_sets, group)
                held = {part.held_flavors[name] for part in together for name in part.held_flavors if name in amounts}
                if held:
                    flavors = tuple(flavor for flavor in flavors if held == {flavor})
                requests.append(GroupRequest(amounts, flavors, pod_sets))
    return tuple(requests)


def _placed_together(requests: Iterable[PodSetRequest]) -> Iterable[list[PodSetRequest]]:
    by_group: dict[str | int, list[PodSetRequest]] = {}
    for index, request in enumerate(requests):
        topology = request.pod_set.topology
        by_group.setdefault((topology and topology.group) or index, []).append(request)
    return by_group.values()


def uncovered(snapshot: Snapshot, demand: Demand) -> list[str]:
    """The requested resources that no group of the queue covers. One of them is enough to keep the workload out."""
    if snapshot.behaviour.ignore_undeclared:
        return []
    covered = {resource for group in demand.queue.spec.groups for resource in group.resources}
    requested = {resource for pod_set in demand.pod_sets for resource, amount in pod_set.totals.items() if amount}
    return sorted(requested - covered)


def uses_topology(snapshot: Snapshot, demand: Demand) -> bool:
    """Whether the workload may land on a flavor with a topology, where quota alone does not decide."""
    names = (name for request in group_requests(snapshot, demand) for name in request.flavors)
    return not snapshot.setup.topology_flavors.isdisjoint(names)


def pinned_to_one_flavor(requests: GroupRequests) -> Iterator[GroupRequests]:
    """Every way to leave each request just one of its flavors."""
    choices = [[request._replace(flavors=(flavor,)) for flavor in request.flavors] or [request] for request in requests]
    return islice(product(*choices), _MOST_COMBINATIONS)


def resumed_at_later_flavors(requests: GroupRequests) -> Iterator[GroupRequests]:
    """Every way to skip the first flavors of one or more requests."""
    choices = [
        [request._replace(flavors=request.flavors[start:]) for start in range(len(request.flavors))] or [request]
        for request in requests
    ]
    return islice(product(*choices), 1, _MOST_COMBINATIONS)  # The first combination skips nothing.
