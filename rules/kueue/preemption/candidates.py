"""Who may be preempted at all.

A rival is a workload whose removal could help the preemptor. A candidate is a rival that the policy lets it take.
"""

from collections.abc import Iterable

from ..quota.tree import ResourceNode
from ..snapshot import Snapshot
from ..workloads import Demand, FlavorAssignment, Holding
from .ordering import in_order

_TIMESTAMP_BUFFER_SECONDS = 300


def candidates(
    snapshot: Snapshot, assignment: FlavorAssignment, queues: Iterable[ResourceNode] | None = None
) -> list[Holding]:
    """The candidates in order. Mirrors `findCandidates` in pkg/scheduler/preemption/preemption.go."""
    demand = assignment.demand
    allowed = [holding for holding in rivals(snapshot, assignment, queues) if policy_allows(snapshot, demand, holding)]
    return in_order(snapshot, demand, allowed)


def rivals(
    snapshot: Snapshot, assignment: FlavorAssignment, queues: Iterable[ResourceNode] | None = None
) -> list[Holding]:
    """The workloads that hold a contested resource in these queues, or by default in all the rival queues.

    Mirrors `WorkloadUsesResources` in pkg/scheduler/preemption/classical/candidate_generator.go.
    """
    if queues is None:
        queues = rival_queues(snapshot, assignment)
    return [
        holding
        for queue in queues
        for holding in snapshot.held_in(queue)
        if not holding.use.keys().isdisjoint(assignment.contested)
    ]


def rival_queues(snapshot: Snapshot, assignment: FlavorAssignment) -> list[ResourceNode]:
    """The preemptor's queue, and the others of its tree that borrow a contested resource.

    A queue within its nominal quota is safe from all others. So is an inactive one, which Kueue's snapshot leaves out.
    """
    preemptor_queue, contested = assignment.demand.queue, assignment.contested
    root = preemptor_queue.root
    return [
        queue
        for queue in snapshot.by_queue
        if queue is preemptor_queue
        or (queue.root is root and snapshot.ledger.borrows(queue, contested) and snapshot.setup.is_active(queue.name))
    ]


def policy_allows(snapshot: Snapshot, demand: Demand, holding: Holding) -> bool:
    """Whether `withinClusterQueue` or `reclaimWithinCohort` lets the demand preempt this workload.

    Only the preemptor's policy counts. A victim's queue cannot opt out.
    Mirrors `SatisfiesPreemptionPolicy` in pkg/scheduler/preemption/common/preemption_policy.go.
    """
    if holding.queue is demand.queue:
        policy, threshold = demand.policy.within_queue, demand.policy.within_threshold
    else:
        policy, threshold = demand.policy.reclaim, demand.policy.reclaim_threshold
    # Kueue has no such thresholds. They are a proposal, which a what-if can try.
    if threshold is not None and holding.priority > threshold:
        return False
    if policy == "LowerOrNewerEqualPriority" and holding.priority == demand.priority:
        buffer = _TIMESTAMP_BUFFER_SECONDS if snapshot.behaviour.timestamp_buffer else 0
        return holding.created > demand.queued_at + buffer
    if policy == "Any":
        return True
    return policy != "Never" and holding.priority < demand.priority


def under_threshold(demand: Demand, holding: Holding) -> bool:
    """Whether `borrowWithinCohort` lets the demand preempt this workload in order to borrow.

    The victim's priority has to be strictly lower, or else two borrowers could evict each other for ever.
    The opposite of `isAboveBorrowingThreshold` in pkg/scheduler/preemption/classical/hierarchical_preemption.go.
    """
    policy = demand.policy
    if policy.borrow == "Never" or holding.priority >= demand.priority:
        return False
    return policy.threshold is None or holding.priority <= policy.threshold
