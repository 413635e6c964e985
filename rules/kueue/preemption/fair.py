"""The search for victims under fair sharing."""

from collections import deque
from collections.abc import Iterable, Iterator

from ..quota.shares import NO_SHARE, Share, share
from ..quota.tree import ResourceNode, sides
from ..snapshot import Snapshot
from ..versions import FINAL_SHARE
from ..workloads import FlavorAssignment, Holding
from .candidates import Search, Target, candidates, fill_back, order, under_threshold
from .reasons import FAIR_SHARING, IN_QUEUE, RECLAMATION, WHILE_BORROWING

Lines = dict[ResourceNode, deque[Holding]]


def search(snapshot: Snapshot, assignment: FlavorAssignment) -> Search:
    pool = candidates(snapshot, assignment)
    if not pool:
        return Search()
    run = _Run(snapshot, assignment)
    for target in run.victims(pool):
        run.take(target)
        if run.fits():
            run.ledger.remove(assignment.demand.queue, assignment.request)
            return fill_back(run.ledger, assignment, run.taken, borrowing=True)._replace(pool=pool.copy)
    return Search(pool=pool.copy)


def within_nominal(snapshot: Snapshot, assignment: FlavorAssignment) -> bool:
    return snapshot.ledger.holds(
        assignment.demand.queue, {key: assignment.request[key] for key in assignment.contested}
    )


def compared_nodes(
    snapshot: Snapshot, assignment: FlavorAssignment, victim: Holding
) -> tuple[ResourceNode, ResourceNode]:
    """The two nodes whose shares decide: the preemptor's side, and the victim's."""
    own = assignment.demand.queue
    return sides(own, victim.queue) if snapshot.behaviour.tree_shares else (own, victim.queue)


class _Run:
    """Every share in a run counts the claim as already admitted."""

    def __init__(self, snapshot: Snapshot, assignment: FlavorAssignment) -> None:
        self._snapshot, self._claim, self._own = snapshot, assignment, assignment.demand.queue
        self._behaviour = snapshot.behaviour
        self._shares: dict[ResourceNode, Share] = {}
        self.taken: list[Target] = []
        self.ledger = snapshot.ledger.copy()
        self.ledger.add(self._own, assignment.request)

    def take(self, target: Target) -> None:
        self.ledger.remove(target.holding.queue, target.holding.use)
        self.taken.append(target)
        for node in target.holding.queue.lineage:
            self._shares.pop(node, None)

    def fits(self) -> bool:
        self.ledger.remove(self._own, self._claim.request)
        fits = self.ledger.fits(self._own, self._claim.request)
        self.ledger.add(self._own, self._claim.request)
        return fits

    def victims(self, pool: list[Holding]) -> Iterator[Target]:
        """The caller takes each one before it asks for the next."""
        behaviour = self._behaviour
        reclaims = behaviour.reclaims_within_nominal and within_nominal(self._snapshot, self._claim)
        set_aside: list[Holding] = []
        for line in self._turns(pool):
            if line[0].queue is self._own or reclaims:
                reason = IN_QUEUE if line[0].queue is self._own else RECLAMATION
                yield Target(line.popleft(), reason)
                continue
            while line:
                holding = line.popleft()
                fair = self._passes(behaviour.strategies[0], holding)
                if fair or (behaviour.threshold_overrides_shares and under_threshold(self._claim.demand, holding)):
                    yield Target(holding, FAIR_SHARING if fair else WHILE_BORROWING)
                    if not behaviour.tree_shares and not self.ledger.borrows(holding.queue, self._claim.contested):
                        line.clear()
                    break
                set_aside.append(holding)
        for strategy in behaviour.strategies[1:2]:
            for line in self._turns(set_aside):
                if self._passes(strategy, line[0]):
                    yield Target(line[0], FAIR_SHARING)
                line.clear()

    def _share(self, node: ResourceNode) -> Share:
        if node not in self._shares:
            self._shares[node] = share(self.ledger, node, self._behaviour)
        return self._shares[node]

    def _passes(self, strategy: str, holding: Holding) -> bool:
        ours, theirs = compared_nodes(self._snapshot, self._claim, holding)
        own_share = self._share(ours)
        if strategy != FINAL_SHARE:
            return own_share < self._share(theirs)
        self.ledger.remove(holding.queue, holding.use)
        final = share(self.ledger, theirs, self._behaviour)
        self.ledger.add(holding.queue, holding.use)
        return own_share <= final

    def _turns(self, pool: list[Holding]) -> Iterator[deque[Holding]]:
        """Again and again, the remaining candidates of the queue with the highest share."""
        lines: Lines = {}
        for holding in pool:
            lines.setdefault(holding.queue, deque()).append(holding)
        while lines := {queue: line for queue, line in lines.items() if line and self._in_play(queue)}:
            yield lines[self._descend(lines) if self._behaviour.tree_shares else self._highest(lines, lines)]

    def _in_play(self, queue: ResourceNode) -> bool:
        if not self._behaviour.tree_shares:
            return True
        return all(node in self._own.lineage or self._is_borrower(node) for node in queue.lineage)

    def _is_borrower(self, node: ResourceNode) -> bool:
        if self._share(node) != NO_SHARE:
            return True
        return self._behaviour.prunes_by_borrowing and self.ledger.borrows(node, self.ledger.use(node))

    def _descend(self, lines: Lines) -> ResourceNode:
        live = {node for queue in lines for node in queue.lineage}
        node = self._own.root
        while not node.is_queue:
            node = self._highest((child for child in node.children if child in live), lines)
        return node

    def _highest(self, nodes: Iterable[ResourceNode], lines: Lines) -> ResourceNode:
        """In a tie a cohort beats a queue, and queues go by their next candidates. Cohorts tie at random."""
        shares = {node: self._share(node) for node in nodes}
        top = max(shares.values())
        tied = [node for node, value in shares.items() if value == top]
        position = order(self._claim.demand)
        return next((n for n in tied if not n.is_queue), None) or min(tied, key=lambda n: position(lines[n][0]))
