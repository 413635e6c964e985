"""The search for victims without fair sharing.

The candidates are put in order, and each is given its reason. An attempt then removes them one by one until the
preemptor fits. There are at most two attempts: one in which the preemptor may borrow, and one in which it may not.

Kueue has this in pkg/scheduler/preemption/preemption.go, with helpers in the `classical` package beside it.
"""

from typing import NamedTuple

from ..quota.ledger import Ledger
from ..quota.tree import ResourceNode
from ..snapshot import Snapshot
from ..workloads import FlavorAssignment, Holding
from .candidates import candidates, rival_queues, under_threshold
from .reasons import IN_QUEUE, RECLAMATION, WHILE_BORROWING
from .targets import Clearing, SearchResult, Target, fill_back


class Candidate(NamedTuple):
    """A workload that may be preempted. Its reason is fixed before the search begins, and is not revised."""

    holding: Holding
    reason: str
    borrowers: tuple[ResourceNode, ...]  # It is passed over unless all of these still borrow when its turn comes.
    has_advantage: bool  # The preemptor has the hierarchical advantage over it.

    @property
    def forbids_borrowing(self) -> bool:
        """Whether it may only be taken by a preemptor that ends up within its nominal quota."""
        return self.reason == RECLAMATION and not self.has_advantage


_Attempt = tuple[list[Candidate], bool]  # whom it may take, and whether the preemptor may borrow


def search(snapshot: Snapshot, assignment: FlavorAssignment) -> SearchResult:
    """The first attempt that makes room wins. Mirrors `classicalPreemptions`."""

    def list_candidates() -> list[Holding]:
        return [candidate.holding for candidate in classify(snapshot, assignment)]

    may_preempt_to_borrow = assignment.demand.policy.borrow != "Never"
    can_only_reclaim_by_advantage = not may_preempt_to_borrow and not _is_under_nominal(snapshot, assignment)
    ordered = classify(snapshot, assignment, needs_advantage=can_only_reclaim_by_advantage)
    if ordered:
        plan_attempts = _attempts if snapshot.behaviour.hierarchical else _flat_attempts
        for allowed, borrowing in plan_attempts(snapshot, assignment, ordered):
            if allowed and (result := _make_room(Clearing(snapshot, assignment), assignment, allowed, borrowing)):
                return SearchResult(result.targets, list_candidates, result.put_back)
    return SearchResult(list_candidates=list_candidates)


def classify(snapshot: Snapshot, assignment: FlavorAssignment, needs_advantage: bool = False) -> list[Candidate]:
    """The candidates with their reasons, in the order in which they are tried.

    `needs_advantage` is a short cut. It skips the other queues if the preemptor has the advantage over none of them.
    Mirrors `NewCandidateIterator` in pkg/scheduler/preemption/classical/candidate_generator.go,
    and `classifyPreemptionVariant` in pkg/scheduler/preemption/classical/hierarchical_preemption.go.
    """
    demand = assignment.demand
    queues = _queues_to_search(snapshot, assignment, needs_advantage)
    classified: list[Candidate] = []
    for holding in candidates(snapshot, assignment, queues):
        borrowers, has_advantage = queues[holding.queue]
        if holding.queue is demand.queue:
            reason = IN_QUEUE
        elif not has_advantage and under_threshold(demand, holding):
            reason = WHILE_BORROWING
        else:
            reason = RECLAMATION
        classified.append(Candidate(holding, reason, borrowers, has_advantage))
    # The sort is stable, so the usual order of candidates holds within each group.
    return sorted(classified, key=lambda candidate: (not candidate.holding.evicted, not candidate.has_advantage))


def _queues_to_search(
    snapshot: Snapshot, assignment: FlavorAssignment, needs_advantage: bool
) -> dict[ResourceNode, tuple[tuple[ResourceNode, ...], bool]]:
    """The queues that may lose a workload, each with the `borrowers` and `has_advantage` of its candidates.

    A cohort that stays within its quota shields the queues in it from outsiders, since what they borrow is their
    siblings'. So every cohort from the victim's queue up to the common ancestor has to borrow too. Before v0.12
    only the queue had to. Mirrors `collectCandidatesInSubtree`.
    """
    demand, ledger = assignment.demand, snapshot.ledger
    queues: dict[ResourceNode, tuple[tuple[ResourceNode, ...], bool]] = {demand.queue: ((), False)}
    if demand.policy.reclaim == "Never":
        return queues
    advantage_at = _advantages(ledger, assignment)
    if needs_advantage and not any(advantage_at.values()):
        return queues
    for queue in rival_queues(snapshot, assignment):
        if queue is demand.queue:
            continue
        if not snapshot.behaviour.hierarchical:
            queues[queue] = (queue,), False
            continue
        steps_up = 1
        while queue.lineage[steps_up] not in advantage_at:
            steps_up += 1
        common_ancestor = queue.lineage[steps_up]
        cohorts_between = queue.lineage[1:steps_up]
        if ledger.all_borrow(cohorts_between, assignment.contested):
            queues[queue] = (queue, *cohorts_between), advantage_at[common_ancestor]
    return queues


def _advantages(ledger: Ledger, assignment: FlavorAssignment) -> dict[ResourceNode, bool]:
    """For each ancestor of the preemptor, whether it has the hierarchical advantage over the queues met there.

    It has if its request fits the quota of its queue, or of a cohort on the way up to that ancestor. It then only
    takes back what belongs to its own side. Mirrors `collectCandidatesForHierarchicalReclaim`.
    """
    advantage_at: dict[ResourceNode, bool] = {}
    fits_below = False
    remaining = assignment.request
    for node in assignment.demand.queue.lineage:
        advantage_at[node] = fits_below
        fits_below = fits_below or ledger.holds(node, remaining)
        remaining = {key: max(0, amount - ledger.headroom(node, key)) for key, amount in remaining.items()}
    return advantage_at


def _is_under_nominal(snapshot: Snapshot, assignment: FlavorAssignment) -> bool:
    """Whether the queue has some of its nominal quota left in every contested resource, before the request.

    Mirrors `queueUnderNominalInResourcesNeedingPreemption`.
    """
    queue = assignment.demand.queue
    return all(snapshot.ledger.used(queue, key) < queue.quota(key).nominal for key in assignment.contested)


def _attempts(snapshot: Snapshot, assignment: FlavorAssignment, ordered: list[Candidate]) -> list[_Attempt]:
    """Which attempts are made from v0.12 on, and in which order. Mirrors the `switch` in `classicalPreemptions`.

    Neither attempt is always the better one. With borrowing, there is more quota to fit into. Without it, there are
    more workloads to take, since some may only be evicted by a queue that stays within its nominal quota.
    The order decides who is evicted when both would succeed.
    """
    with_borrowing = [candidate for candidate in ordered if not candidate.forbids_borrowing], True
    without_borrowing = ordered, False
    # Giving up borrowing only opens up other queues, so it is pointless if they have no candidates.
    if all(candidate.reason == IN_QUEUE for candidate in ordered):
        return [with_borrowing]
    # `borrowWithinCohort` says that this queue is meant to preempt in order to borrow.
    if assignment.demand.policy.borrow != "Never":
        return [with_borrowing, without_borrowing]
    # A queue that has used up its nominal quota has lent nothing that it could ask back.
    if not _is_under_nominal(snapshot, assignment):
        return [with_borrowing]
    # The advantage holds whether or not the queue itself borrows.
    if any(candidate.has_advantage for candidate in ordered):
        return [with_borrowing, without_borrowing]
    # Here borrowing would leave only the queue's own workloads to take. Kueue first asks back what the queue has
    # lent, for no deeper reason than that its older versions did.
    return [without_borrowing, with_borrowing]


def _flat_attempts(snapshot: Snapshot, assignment: FlavorAssignment, ordered: list[Candidate]) -> list[_Attempt]:
    """The attempts before v0.12. Mirrors `getTargets` in pkg/scheduler/preemption/preemption.go of v0.10.1.

    A queue that evicted others in order to borrow could be evicted back by them. So it either reclaims without
    borrowing, or borrows and takes only its own workloads and those that `borrowWithinCohort` reaches.
    """
    with_borrowing = [candidate for candidate in ordered if not candidate.forbids_borrowing], True
    without_borrowing = ordered, False
    if all(candidate.reason == IN_QUEUE for candidate in ordered) or not _is_under_nominal(snapshot, assignment):
        return [with_borrowing]
    if assignment.demand.policy.borrow != "Never":
        # There is one attempt on everyone. It stops borrowing once it takes a candidate that forbids it.
        return [(ordered, True)]
    return [without_borrowing, with_borrowing]


def _make_room(
    clearing: Clearing, assignment: FlavorAssignment, allowed: list[Candidate], borrowing: bool
) -> SearchResult | None:
    """Removes candidates until the preemptor fits. Returns None if it never does."""
    targets: list[Target] = []
    for candidate in allowed:
        # Earlier removals may have brought its queue or cohort back within quota. Mirrors `candidateIsValid`.
        if not clearing.ledger.all_borrow(candidate.borrowers, assignment.contested):
            continue
        clearing.remove(candidate.holding)
        targets.append(Target(candidate.holding, candidate.reason))
        if borrowing and candidate.forbids_borrowing:
            borrowing = False
        if clearing.fits(borrowing):
            return fill_back(clearing, targets, borrowing)
    return None
