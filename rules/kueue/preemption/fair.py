"""The search for victims under fair sharing.

The queue with the highest share loses a workload, if that leaves the shares more even than they were. This repeats
until the preemptor fits. A strategy says what "more even" means, and there may be a second one to fall back on.

Kueue has this in pkg/scheduler/preemption/preemption.go, with helpers in the `fairsharing` package beside it.
"""

from collections import deque
from collections.abc import Iterable, Iterator

from ..quota.shares import NO_SHARE, Share, share
from ..quota.tree import ResourceNode, sides
from ..snapshot import Snapshot
from ..versions import FINAL_SHARE
from ..workloads import FlavorAssignment, Holding
from .candidates import candidates, under_threshold
from .ordering import candidate_order
from .reasons import FAIR_SHARING, IN_QUEUE, RECLAMATION, WHILE_BORROWING
from .targets import Clearing, SearchResult, Target, fill_back

_CandidatesByQueue = dict[ResourceNode, deque[Holding]]


def search(snapshot: Snapshot, assignment: FlavorAssignment) -> SearchResult:
    """Takes targets until the preemptor fits, borrowing or not. Mirrors `fairPreemptions`."""
    ordered = candidates(snapshot, assignment)
    if not ordered:
        return SearchResult()
    state = _FairSearch(snapshot, assignment)
    targets: list[Target] = []
    for target in state.next_targets(ordered):
        state.remove(target.holding)
        targets.append(target)
        if state.preemptor_fits():
            state.ledger.remove(assignment.demand.queue, assignment.request)
            result = fill_back(state.clearing, targets, borrowing=True)
            return result._replace(list_candidates=ordered.copy)
    return SearchResult(list_candidates=ordered.copy)


def within_nominal(snapshot: Snapshot, assignment: FlavorAssignment) -> bool:
    """Whether the queue's nominal quota covers the request too, in every contested resource.

    Mirrors `queueWithinNominalInResourcesNeedingPreemption`.
    """
    contested_request = {key: assignment.request[key] for key in assignment.contested}
    return snapshot.ledger.holds(assignment.demand.queue, contested_request)


def compared_nodes(
    snapshot: Snapshot, assignment: FlavorAssignment, victim: Holding
) -> tuple[ResourceNode, ResourceNode]:
    """The two nodes whose shares decide: the preemptor's side, and the victim's. Before v0.11, the two queues."""
    preemptor_queue = assignment.demand.queue
    if snapshot.behaviour.tree_shares:
        return sides(preemptor_queue, victim.queue)
    return preemptor_queue, victim.queue


class _FairSearch:
    """The state of one search. Its ledger counts the preemptor as admitted, and so does every share."""

    def __init__(self, snapshot: Snapshot, assignment: FlavorAssignment) -> None:
        self._snapshot = snapshot
        self._behaviour = snapshot.behaviour
        self._assignment = assignment
        self._preemptor_queue = assignment.demand.queue
        self._cached_shares: dict[ResourceNode, Share] = {}
        self.clearing = Clearing(snapshot, assignment)
        self.ledger = self.clearing.ledger
        self.ledger.add(self._preemptor_queue, assignment.request)

    def remove(self, holding: Holding) -> None:
        self.clearing.remove(holding)
        for node in holding.queue.lineage:
            self._cached_shares.pop(node, None)

    def preemptor_fits(self) -> bool:
        """Mirrors `workloadFitsForFairSharing`."""
        self.ledger.remove(self._preemptor_queue, self._assignment.request)
        fits = self.clearing.fits()
        self.ledger.add(self._preemptor_queue, self._assignment.request)
        return fits

    def next_targets(self, ordered: list[Holding]) -> Iterator[Target]:
        """The caller has to `remove` each target before it asks for the next, since that changes the shares."""
        first_strategy, *fallbacks = self._behaviour.strategies
        set_aside: list[Holding] = []
        yield from self._first_pass(first_strategy, ordered, set_aside)
        if fallbacks:
            yield from self._second_pass(fallbacks[0], set_aside)

    def _first_pass(self, strategy: str, ordered: list[Holding], set_aside: list[Holding]) -> Iterator[Target]:
        """Adds the candidates that fail the strategy to `set_aside`. Mirrors `runFirstFsStrategy`."""
        behaviour = self._behaviour
        # A queue is entitled to its nominal quota, even if its share is high because it borrows something else.
        is_reclaiming = behaviour.reclaims_within_nominal and within_nominal(self._snapshot, self._assignment)
        for queue, remaining in self._by_highest_share(ordered):
            if queue is self._preemptor_queue:
                yield Target(remaining.popleft(), IN_QUEUE)
            elif is_reclaiming:
                yield Target(remaining.popleft(), RECLAMATION)
            elif target := self._first_to_pass(strategy, remaining, set_aside):
                yield target
                # Before v0.11, a queue was left alone once it had given back all that is contested.
                if not behaviour.tree_shares and not self.ledger.borrows(queue, self._assignment.contested):
                    remaining.clear()

    def _first_to_pass(self, strategy: str, remaining: deque[Holding], set_aside: list[Holding]) -> Target | None:
        while remaining:
            holding = remaining.popleft()
            if self._passes(strategy, holding):
                return Target(holding, FAIR_SHARING)
            # See `fairPreemptions` in pkg/scheduler/preemption/preemption.go of v0.10.1. It can cause loops.
            if self._behaviour.threshold_overrides_shares and under_threshold(self._assignment.demand, holding):
                return Target(holding, WHILE_BORROWING)
            set_aside.append(holding)
        return None

    def _second_pass(self, strategy: str, set_aside: list[Holding]) -> Iterator[Target]:
        """Takes at most one more workload from each queue. Mirrors `runSecondFsStrategy`.

        Each of these is so large that its queue falls below the preemptor's share without it.
        """
        for _, remaining in self._by_highest_share(set_aside):
            if self._passes(strategy, remaining[0]):
                yield Target(remaining[0], FAIR_SHARING)
            remaining.clear()

    def _passes(self, strategy: str, holding: Holding) -> bool:
        """Whether the strategy finds it fair to take this workload.

        The strict one wants the victim's side to stay at least level with the preemptor's, so that the victim cannot
        evict it back. The lenient one only wants the highest share to fall. They mirror
        `LessThanOrEqualToFinalShare` and `LessThanInitialShare` in pkg/scheduler/preemption/fairsharing/strategy.go.
        """
        preemptor_side, victim_side = compared_nodes(self._snapshot, self._assignment, holding)
        preemptor_share = self._share(preemptor_side)
        if strategy != FINAL_SHARE:
            return preemptor_share < self._share(victim_side)
        self.ledger.remove(holding.queue, holding.use)
        final_share = share(self.ledger, victim_side, self._behaviour)
        self.ledger.add(holding.queue, holding.use)
        return preemptor_share <= final_share

    def _by_highest_share(self, ordered: list[Holding]) -> Iterator[tuple[ResourceNode, deque[Holding]]]:
        """Yields the queue with the highest share and its remaining candidates, until the caller has used them all up.

        Mirrors `Iter` in pkg/scheduler/preemption/fairsharing/ordering.go.
        """
        by_queue: _CandidatesByQueue = {}
        for holding in ordered:
            by_queue.setdefault(holding.queue, deque()).append(holding)
        while True:
            by_queue = {queue: left for queue, left in by_queue.items() if left and self._is_reachable(queue)}
            if not by_queue:
                return
            queue = self._descend(by_queue) if self._behaviour.tree_shares else self._highest(by_queue, by_queue)
            yield queue, by_queue[queue]

    def _is_reachable(self, queue: ResourceNode) -> bool:
        """A node that borrows nothing shields all below it, unless the preemptor is below it too."""
        if not self._behaviour.tree_shares:
            return True
        return all(node in self._preemptor_queue.lineage or self._is_borrower(node) for node in queue.lineage)

    def _is_borrower(self, node: ResourceNode) -> bool:
        if self._share(node) != NO_SHARE:
            return True
        return self._behaviour.prunes_by_borrowing and self.ledger.borrows(node, self.ledger.use(node))

    def _descend(self, by_queue: _CandidatesByQueue) -> ResourceNode:
        """Walks from the root to a queue, always into the child with the highest share.

        Mirrors `nextTarget` in pkg/scheduler/preemption/fairsharing/ordering.go.
        """
        with_candidates = {node for queue in by_queue for node in queue.lineage}
        node = self._preemptor_queue.root
        while not node.is_queue:
            children = (child for child in node.children if child in with_candidates)
            node = self._highest(children, by_queue)
        return node

    def _highest(self, nodes: Iterable[ResourceNode], by_queue: _CandidatesByQueue) -> ResourceNode:
        """In a tie a cohort goes before a queue. Queues go by their next candidates, and cohorts by chance."""
        shares = {node: self._ranking_share(node) for node in nodes}
        highest_share = max(shares.values())
        tied = [node for node in shares if shares[node] == highest_share]
        if cohorts := [node for node in tied if not node.is_queue]:
            return self._snapshot.chance.pick(cohorts)
        position = candidate_order(self._assignment.demand)
        tied.sort(key=lambda queue: position(by_queue[queue][0]))
        return tied[0] if self._behaviour.orders_tied_queues else self._snapshot.chance.pick(tied)

    def _ranking_share(self, node: ResourceNode) -> Share:
        """Before v0.11, the preemptor's own queue was ranked without the request. See `cqHeapFromCandidates`."""
        if self._behaviour.tree_shares or node is not self._preemptor_queue:
            return self._share(node)
        self.ledger.remove(node, self._assignment.request)
        without_request = share(self.ledger, node, self._behaviour)
        self.ledger.add(node, self._assignment.request)
        return without_request

    def _share(self, node: ResourceNode) -> Share:
        if node not in self._cached_shares:
            self._cached_shares[node] = share(self.ledger, node, self._behaviour)
        return self._cached_shares[node]
