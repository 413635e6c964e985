"""The reasons that Kueue's rules leave open for a victim, whether or not our own run chooses it.

These err on the side of allowing, since a reason that they rule out can raise an alarm.
"""

from ..preemption import classical, fair
from ..preemption.candidates import candidates, policy_allows, under_threshold
from ..preemption.reasons import FAIR_SHARING, IN_COHORT, IN_QUEUE, RECLAMATION, WHILE_BORROWING
from ..quota.shares import Share
from ..quota.tree import ResourceNode
from ..scheduling.decision import smallest
from ..scheduling.flavors import assign_flavors
from ..scheduling.requests import group_requests, pinned_to_one_flavor
from ..snapshot import Snapshot
from ..workloads import Demand, FlavorAssignment, Holding


def agrees(reported: str | None, derived: str) -> bool:
    """v0.7 reports only that the preemptor was in another queue, and older versions report nothing."""
    return reported in (None, derived) or (reported == IN_COHORT and derived != IN_QUEUE)


def allowed_by_policy(snapshot: Snapshot, demand: Demand, victim: Holding) -> list[str]:
    """The reasons that policy and priorities leave open, whatever anyone used at the time."""
    behaviour = snapshot.behaviour
    if victim.queue.root is not demand.queue.root or not policy_allows(snapshot, demand, victim):
        return []
    if victim.queue is demand.queue:
        return [IN_QUEUE]
    is_under_threshold = under_threshold(demand, victim)
    if behaviour.fair_sharing:
        is_open = {
            FAIR_SHARING: True,
            RECLAMATION: behaviour.reclaims_within_nominal,
            WHILE_BORROWING: is_under_threshold and behaviour.threshold_overrides_shares,
        }
    else:
        # Only the hierarchical advantage makes a reclamation of a victim under the threshold.
        is_open = {WHILE_BORROWING: is_under_threshold, RECLAMATION: behaviour.hierarchical or not is_under_threshold}
    return [reason for reason in is_open if is_open[reason]]


class AllowedByState:
    """The reasons that a victim could have been given in one state, under any choice of flavors.

    Under partial admission, a reason that is open to some size is open to the largest or the smallest.
    """

    def __init__(self, snapshot: Snapshot, demand: Demand) -> None:
        reasons_under = _FairReasons if snapshot.behaviour.fair_sharing else _ClassicalReasons
        self._choices: list[_FairReasons | _ClassicalReasons] = []
        fewest = smallest(snapshot, demand)
        for size in [demand] if fewest is demand else [demand, fewest]:
            for requests in pinned_to_one_flavor(group_requests(snapshot, size)):
                assignment = assign_flavors(snapshot, size, requests).assignment
                if not assignment.contested or assignment.to_place:
                    # An admission that we have not seen yet could have made any requested resource contested.
                    assignment = assignment._replace(contested=tuple(assignment.request))
                self._choices.append(reasons_under(snapshot, assignment))

    def reasons_for(self, victim: Holding) -> list[str]:
        return list(dict.fromkeys(reason for choice in self._choices for reason in choice.reasons_for(victim)))


class _ClassicalReasons:
    def __init__(self, snapshot: Snapshot, assignment: FlavorAssignment) -> None:
        classified = classical.classify(snapshot, assignment)
        self._by_uid = {candidate.holding.uid: candidate.reason for candidate in classified}

    def reasons_for(self, victim: Holding) -> list[str]:
        return [self._by_uid[victim.uid]] if victim.uid in self._by_uid else []


class _FairReasons:
    def __init__(self, snapshot: Snapshot, assignment: FlavorAssignment) -> None:
        self._snapshot, self._assignment = snapshot, assignment
        self._candidates = {candidate.uid: candidate for candidate in candidates(snapshot, assignment)}
        self._lowest_shares: dict[ResourceNode, Share] = {}

    def reasons_for(self, victim: Holding) -> list[str]:
        snapshot, assignment = self._snapshot, self._assignment
        behaviour, demand = snapshot.behaviour, assignment.demand
        if victim.uid not in self._candidates:
            return []
        if victim.queue is demand.queue:
            return [IN_QUEUE]
        if behaviour.reclaims_within_nominal and fair.within_nominal(snapshot, assignment):
            return [RECLAMATION]
        # Shares only fall during a search. So the victim's was at most what it is here.
        preemptor_side, victim_side = fair.compared_nodes(snapshot, assignment, victim)
        reasons: list[str] = []
        if self._lowest_share(preemptor_side) <= snapshot.share(victim_side):
            reasons.append(FAIR_SHARING)
        if behaviour.threshold_overrides_shares and under_threshold(demand, victim):
            reasons.append(WHILE_BORROWING)
        return reasons

    def _lowest_share(self, side: ResourceNode) -> Share:
        """The preemptor's was at least what it would be with every candidate on its own side gone."""
        if side not in self._lowest_shares:
            gone = (candidate for candidate in self._candidates.values() if side in candidate.queue.lineage)
            queue, request = self._assignment.demand.queue, self._assignment.request
            self._lowest_shares[side] = self._snapshot.without(gone).share(side, queue, request)
        return self._lowest_shares[side]
