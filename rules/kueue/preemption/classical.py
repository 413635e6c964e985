"""The search for victims without fair sharing."""

from typing import NamedTuple

from ..quota.ledger import Ledger
from ..quota.tree import ResourceNode
from ..snapshot import Snapshot
from ..workloads import FlavorAssignment, Holding
from .candidates import Search, Target, candidates, fill_back, rival_queues, under_threshold
from .reasons import IN_QUEUE, RECLAMATION, WHILE_BORROWING


class Classed(NamedTuple):
    """A candidate's class fixes its reason before the search begins."""

    holding: Holding
    reason: str
    borrowers: tuple[ResourceNode, ...] = ()  # Each of these must still be borrowing when its turn comes.
    advantage: bool = False

    @property
    def forbids_borrowing(self) -> bool:
        return self.reason == RECLAMATION and not self.advantage


def search(snapshot: Snapshot, assignment: FlavorAssignment) -> Search:
    def pool() -> list[Holding]:
        return [each.holding for each in classify(snapshot, assignment)]

    # A claim that can neither borrow nor stay within its quota has no use for a victim that forbids borrowing.
    must_borrow = assignment.demand.policy.borrow == "Never" and not _under_nominal(snapshot, assignment)
    classed = classify(snapshot, assignment, must_borrow=must_borrow)
    attempts = _attempts if snapshot.behaviour.hierarchical else _flat_attempts
    for listed, borrowing in attempts(snapshot, assignment, classed) if classed else ():
        if listed and (found := _attempt(snapshot.ledger.copy(), assignment, listed, borrowing)):
            return Search(found.targets, pool, found.put_back)
    return Search(pool=pool)


def classify(snapshot: Snapshot, assignment: FlavorAssignment, must_borrow: bool = False) -> list[Classed]:
    """The candidates, in the order in which they are tried."""
    demand, ledger, is_tree = assignment.demand, snapshot.ledger, snapshot.behaviour.hierarchical
    advantages = _advantages(ledger, assignment)
    standings: dict[ResourceNode, tuple[tuple[ResourceNode, ...], bool]] = {demand.queue: ((), False)}
    is_alone = demand.policy.reclaim == "Never" or (must_borrow and not any(advantages.values()))
    for queue in () if is_alone else rival_queues(snapshot, assignment):
        if queue is not demand.queue:
            meeting = next(index for index, node in enumerate(queue.lineage) if node in advantages)
            borrowers = queue.lineage[: meeting if is_tree else 1]
            if all(ledger.borrows(node, assignment.contested) for node in borrowers[1:]):
                standings[queue] = borrowers, is_tree and advantages[queue.lineage[meeting]]
    classed: list[Classed] = []
    for holding in candidates(snapshot, assignment, standings):
        borrowers, advantage = standings[holding.queue]
        is_borrowing = not advantage and under_threshold(demand, holding)
        reason = IN_QUEUE if not borrowers else WHILE_BORROWING if is_borrowing else RECLAMATION
        classed.append(Classed(holding, reason, borrowers, advantage))
    return sorted(classed, key=lambda each: (not each.holding.evicted, not each.advantage))


def _advantages(ledger: Ledger, assignment: FlavorAssignment) -> dict[ResourceNode, bool]:
    """For each ancestor, whether the claim fits the quota of some node on its own side below it."""
    found: dict[ResourceNode, bool] = {}
    advantage, remaining = False, assignment.request
    for node in assignment.demand.queue.lineage:
        found[node] = advantage
        advantage = advantage or ledger.holds(node, remaining)
        remaining = {key: max(0, amount - ledger.headroom(node, key)) for key, amount in remaining.items()}
    return found


def _under_nominal(snapshot: Snapshot, assignment: FlavorAssignment) -> bool:
    queue = assignment.demand.queue
    return all(snapshot.ledger.used(queue, key) < queue.quota(key).nominal for key in assignment.contested)


def _attempts(
    snapshot: Snapshot, assignment: FlavorAssignment, classed: list[Classed]
) -> list[tuple[list[Classed], bool]]:
    borrow = [each for each in classed if not each.forbids_borrowing], True
    no_borrow = classed, False
    may_borrow = assignment.demand.policy.borrow != "Never"
    if all(each.reason == IN_QUEUE for each in classed) or not (may_borrow or _under_nominal(snapshot, assignment)):
        return [borrow]
    return [borrow, no_borrow] if may_borrow or any(each.advantage for each in classed) else [no_borrow, borrow]


def _flat_attempts(
    snapshot: Snapshot, assignment: FlavorAssignment, classed: list[Classed]
) -> list[tuple[list[Classed], bool]]:
    borrow = [each for each in classed if not each.forbids_borrowing], True
    if all(each.reason == IN_QUEUE for each in classed) or not _under_nominal(snapshot, assignment):
        return [borrow]
    return [(classed, True)] if assignment.demand.policy.borrow != "Never" else [(classed, False), borrow]


def _attempt(ledger: Ledger, assignment: FlavorAssignment, listed: list[Classed], borrowing: bool) -> Search | None:
    taken: list[Target] = []
    for each in listed:
        if all(ledger.borrows(node, assignment.contested) for node in each.borrowers):
            ledger.remove(each.holding.queue, each.holding.use)
            taken.append(Target(each.holding, each.reason))
            borrowing = borrowing and not each.forbids_borrowing
            if ledger.fits(assignment.demand.queue, assignment.request, borrowing):
                return fill_back(ledger, assignment, taken, borrowing)
    return None
