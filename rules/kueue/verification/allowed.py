"""What Kueue's rules have to say about a victim, whether or not our own run chooses it."""

from ..preemption import classical, fair
from ..preemption.candidates import candidates, policy_allows, under_threshold
from ..preemption.reasons import FAIR_SHARING, IN_COHORT, IN_QUEUE, RECLAMATION, WHILE_BORROWING
from ..scheduling.decision import each_flavor
from ..scheduling.flavors import group_requests, place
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
    below = under_threshold(demand, victim)
    if behaviour.fair_sharing:
        possible = {
            FAIR_SHARING: True,
            RECLAMATION: behaviour.reclaims_within_nominal,
            WHILE_BORROWING: below and behaviour.threshold_overrides_shares,
        }
    else:
        possible = {WHILE_BORROWING: below, RECLAMATION: behaviour.hierarchical or not below}
    return [reason for reason, is_open in possible.items() if is_open]


def allowed_by_state(snapshot: Snapshot, demand: Demand, victim: Holding) -> list[str]:
    """The reasons that the victim could have been given, under any choice of flavors.

    An admission that we have not seen yet can make any requested resource contested, so that is tried too.
    """
    found: list[str] = []
    for asked in each_flavor(group_requests(snapshot, demand)):
        assignment = place(snapshot, demand, asked).assignment
        found += _reasons(
            snapshot,
            assignment if assignment.contested else assignment._replace(contested=tuple(assignment.request)),
            victim,
        )
    return list(dict.fromkeys(found))


def _reasons(snapshot: Snapshot, assignment: FlavorAssignment, victim: Holding) -> list[str]:
    behaviour, demand = snapshot.behaviour, assignment.demand
    if not behaviour.fair_sharing:
        return [each.reason for each in classical.classify(snapshot, assignment) if each.holding.uid == victim.uid]
    pool = candidates(snapshot, assignment)
    if all(holding.uid != victim.uid for holding in pool):
        return []
    if victim.queue is demand.queue:
        return [IN_QUEUE]
    if behaviour.reclaims_within_nominal and fair.within_nominal(snapshot, assignment):
        return [RECLAMATION]
    # The preemptor's share is never lower than with every candidate on its own side gone.
    ours, theirs = fair.compared_nodes(snapshot, assignment, victim)
    lowest = snapshot.without(h for h in pool if ours in h.queue.lineage).share(ours, demand.queue, assignment.request)
    found = [FAIR_SHARING] if lowest <= snapshot.share(theirs) else []
    return (
        [*found, WHILE_BORROWING] if behaviour.threshold_overrides_shares and under_threshold(demand, victim) else found
    )
