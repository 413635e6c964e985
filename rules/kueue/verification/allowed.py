"""The reasons that Kueue's rules leave open for a victim, whether or not our own run chooses it.

These err on the side of allowing, since a reason that they rule out can raise an alarm.
"""

from ..preemption import classical, fair
from ..preemption.candidates import candidates, policy_allows, under_threshold
from ..preemption.reasons import FAIR_SHARING, IN_COHORT, IN_QUEUE, RECLAMATION, WHILE_BORROWING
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


def allowed_by_state(snapshot: Snapshot, demand: Demand, victim: Holding) -> list[str]:
    """The reasons that the victim could have been given in this state, under any choice of flavors.

    Under partial admission, a reason that is open to some size is open to the largest or the smallest.
    """
    allowed_reasons = _fair_reasons if snapshot.behaviour.fair_sharing else _classical_reasons
    reasons: list[str] = []
    fewest = smallest(snapshot, demand)
    sizes = [demand] if fewest is demand else [demand, fewest]
    choices = ((size, requests) for size in sizes for requests in pinned_to_one_flavor(group_requests(snapshot, size)))
    for size, requests in choices:
        assignment = assign_flavors(snapshot, size, requests).assignment
        if not assignment.contested or assignment.to_place:
            # An admission that we have not seen yet could have made any requested resource contested.
            assignment = assignment._replace(contested=tuple(assignment.request))
        reasons += allowed_reasons(snapshot, assignment, victim)
    return list(dict.fromkeys(reasons))


def _classical_reasons(snapshot: Snapshot, assignment: FlavorAssignment, victim: Holding) -> list[str]:
    classified = classical.classify(snapshot, assignment)
    return [candidate.reason for candidate in classified if candidate.holding.uid == victim.uid]


def _fair_reasons(snapshot: Snapshot, assignment: FlavorAssignment, victim: Holding) -> list[str]:
    behaviour, demand = snapshot.behaviour, assignment.demand
    all_candidates = candidates(snapshot, assignment)
    if all(candidate.uid != victim.uid for candidate in all_candidates):
        return []
    if victim.queue is demand.queue:
        return [IN_QUEUE]
    if behaviour.reclaims_within_nominal and fair.within_nominal(snapshot, assignment):
        return [RECLAMATION]
    # Shares only fall during a search. So the victim's was at most what it is here, and the preemptor's was at least
    # what it would be with every candidate on its own side gone.
    preemptor_side, victim_side = fair.compared_nodes(snapshot, assignment, victim)
    on_preemptor_side = [candidate for candidate in all_candidates if preemptor_side in candidate.queue.lineage]
    lowest_share = snapshot.without(on_preemptor_side).share(preemptor_side, demand.queue, assignment.request)
    reasons: list[str] = []
    if lowest_share <= snapshot.share(victim_side):
        reasons.append(FAIR_SHARING)
    if behaviour.threshold_overrides_shares and under_threshold(demand, victim):
        reasons.append(WHILE_BORROWING)
    return reasons
