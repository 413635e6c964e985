"""Who may be preempted at all, in what order, and the steps that every search for victims shares."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..quota.ledger import Ledger
from ..quota.tree import ResourceNode
from ..snapshot import Snapshot
from ..workloads import Demand, FlavorAssignment, Holding

_BUFFER_SECONDS = 300


class Target(NamedTuple):
    holding: Holding
    reason: str


class Search(NamedTuple):
    targets: tuple[Target, ...] = ()
    pool: Callable[[], Iterable[Holding]] = tuple  # Only an explanation asks for it.
    put_back: tuple[Holding, ...] = ()  # taken, and then found not to be needed

    @property
    def candidates(self) -> tuple[Holding, ...]:
        """All that the policies allowed."""
        return tuple(self.pool())


def policy_allows(snapshot: Snapshot, demand: Demand, holding: Holding) -> bool:
    """Only the preemptor's policy counts. A victim's queue cannot opt out."""
    own = demand.policy
    is_within = holding.queue is demand.queue
    policy, threshold = (own.within_queue, own.within_threshold) if is_within else (own.reclaim, own.reclaim_threshold)
    if threshold is not None and holding.priority > threshold:
        return False
    if policy == "LowerOrNewerEqualPriority" and holding.priority == demand.priority:
        return holding.created > demand.queued_at + (_BUFFER_SECONDS if snapshot.behaviour.timestamp_buffer else 0)
    return policy == "Any" or (policy != "Never" and holding.priority < demand.priority)


def under_threshold(demand: Demand, holding: Holding) -> bool:
    """Whether `borrowWithinCohort` lets the demand preempt this workload in order to borrow."""
    policy = demand.policy
    within = policy.threshold is None or holding.priority <= policy.threshold
    return policy.borrow != "Never" and holding.priority < demand.priority and within


def rival_queues(snapshot: Snapshot, assignment: FlavorAssignment) -> list[ResourceNode]:
    """The claim's queue, and those that borrow a contested resource."""
    own, contested, root = assignment.demand.queue, assignment.contested, assignment.demand.queue.root
    return [
        queue
        for queue in snapshot.by_queue
        if queue is own
        or (
            queue.lineage[-1] is root
            and snapshot.ledger.borrows(queue, contested)
            and snapshot.setup.is_active(queue.name)
        )
    ]


def rivals(
    snapshot: Snapshot, assignment: FlavorAssignment, queues: Iterable[ResourceNode] | None = None
) -> list[Holding]:
    """The holders of a contested resource in those."""
    return [
        holding
        for queue in (rival_queues(snapshot, assignment) if queues is None else queues)
        for holding in snapshot.by_queue.get(queue, ())
        if not holding.use.keys().isdisjoint(assignment.contested)
    ]


def candidates(
    snapshot: Snapshot, assignment: FlavorAssignment, queues: Iterable[ResourceNode] | None = None
) -> list[Holding]:
    demand = assignment.demand
    allowed = [holding for holding in rivals(snapshot, assignment, queues) if policy_allows(snapshot, demand, holding)]
    return sorted(allowed, key=order(demand))


def order(demand: Demand) -> Callable[[Holding], tuple[bool, bool, int, int, str]]:
    """Already evicted, then other queues, lower priority, more recently admitted, smaller UID."""
    return lambda h: (not h.evicted, h.queue is demand.queue, h.priority, -h.reserved_at, h.uid)


def fill_back(ledger: Ledger, assignment: FlavorAssignment, taken: list[Target], borrowing: bool) -> Search:
    """Puts back each target that the claim can do without. The result is greedy, not the smallest set."""
    put_back: list[Holding] = []
    for index in range(len(taken) - 2, -1, -1):
        holding = taken[index].holding
        ledger.add(holding.queue, holding.use)
        if ledger.fits(assignment.demand.queue, assignment.request, borrowing):
            put_back.append(taken.pop(index).holding)
        else:
            ledger.remove(holding.queue, holding.use)
    return Search(tuple(taken), put_back=tuple(put_back))
