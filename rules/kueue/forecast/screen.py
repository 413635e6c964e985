"""Tells cheaply that a head is sure to fail, as most do. Whatever passes is left to the full rules."""

from ...terms import FlavorResource, Use
from ..preemption.candidates import policy_allows
from ..quota.tree import ResourceNode
from ..scheduling.decision import smallest
from ..scheduling.requests import group_requests
from ..snapshot import Snapshot
from ..workloads import Demand

Needs = list[list[Use]]  # for each of its requests, what that takes of each flavor that would do


def needs_of(snapshot: Snapshot, demand: Demand) -> Needs:
    requests = group_requests(snapshot, smallest(snapshot, demand))
    return [[request.on_top_of({}, flavor) for flavor in request.flavors] for request in requests]


class Screen:
    """It holds for as long as the snapshot stays as it is."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._available: dict[tuple[ResourceNode, FlavorResource], int] = {}

    def may_succeed(self, demand: Demand, needs: Needs) -> bool:
        for choices in needs:
            for use in choices:
                if self._may_get(demand, use):
                    break
            else:
                return False
        return True

    def _may_get(self, demand: Demand, use: Use) -> bool:
        queue, policy, snapshot = demand.queue, demand.policy, self._snapshot
        for key, amount in use.items():
            available = self._available.get((queue, key))
            if available is None:
                available = self._available[queue, key] = snapshot.ledger.available(queue, key)
            if amount <= available:
                continue
            if policy.within_queue != "Never":
                for holding in snapshot.held_in(queue):
                    if key in holding.use and policy_allows(snapshot, demand, holding):
                        amount -= holding.use[key]
            if amount > available and not self._may_take_from_others(demand, key, amount):
                return False
        return True

    def _may_take_from_others(self, demand: Demand, key: FlavorResource, amount: int) -> bool:
        """A queue that may not preempt in order to borrow can only take back its own quota, or its cohort's."""
        if demand.policy.reclaim == "Never":
            return False
        if self._snapshot.behaviour.fair_sharing or demand.policy.borrow != "Never":
            return True
        return self._snapshot.ledger.lender(demand.queue, key, amount) is not None
