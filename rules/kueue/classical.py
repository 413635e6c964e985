"""The search for victims without fair sharing."""

from typing import NamedTuple

from .candidates import (
    IN_QUEUE,
    RECLAMATION,
    WHILE_BORROWING,
    Claim,
    Search,
    Target,
    candidates,
    fill_back,
    under_threshold,
)
from .ledger import Ledger
from .scene import Scene
from .tree import Node
from .workloads import Holding


class Classed(NamedTuple):
    """A candidate's class fixes its reason before the search begins."""

    holding: Holding
    reason: str
    borrowers: tuple[Node, ...] = ()  # Each of these must still be borrowing when its turn comes.
    advantage: bool = False

    @property
    def forbids_borrowing(self) -> bool:
        return self.reason == RECLAMATION and not self.advantage


def search(scene: Scene, claim: Claim) -> Search:
    classed = classify(scene, claim)
    pool = [each.holding for each in classed]
    attempts = _attempts if scene.behaviour.hierarchical else _flat_attempts
    for listed, borrowing in attempts(scene, claim, classed) if classed else ():
        if found := _attempt(scene.ledger.copy(), claim, listed, pool, borrowing):
            return found
    return Search(candidates=tuple(pool))


def classify(scene: Scene, claim: Claim) -> list[Classed]:
    """The candidates, in the order in which they are tried."""
    demand, ledger = claim.demand, scene.ledger
    advantages = _advantages(ledger, claim)
    classed: list[Classed] = []
    for holding in candidates(scene, claim):
        if holding.queue is demand.queue:
            classed.append(Classed(holding, IN_QUEUE))
            continue
        lineage = holding.queue.lineage
        meeting = next(index for index, node in enumerate(lineage) if node in advantages)
        advantage = scene.behaviour.hierarchical and advantages[lineage[meeting]]
        borrowers = lineage[: meeting if scene.behaviour.hierarchical else 1]
        if all(ledger.borrows(node, claim.contested) for node in borrowers):
            reason = WHILE_BORROWING if not advantage and under_threshold(demand, holding) else RECLAMATION
            classed.append(Classed(holding, reason, borrowers, advantage))
    return sorted(classed, key=lambda each: (not each.holding.evicted, not each.advantage))


def _advantages(ledger: Ledger, claim: Claim) -> dict[Node, bool]:
    """For each ancestor, whether the claim fits the quota of some node on its own side below it."""
    found: dict[Node, bool] = {}
    advantage, remaining = False, claim.request
    for node in claim.demand.queue.lineage:
        found[node] = advantage
        advantage = advantage or ledger.holds(node, remaining)
        remaining = {key: max(0, amount - ledger.headroom(node, key)) for key, amount in remaining.items()}
    return found


def _under_nominal(scene: Scene, claim: Claim) -> bool:
    queue = claim.demand.queue
    return all(scene.ledger.used(queue, key) < queue.quota(key).nominal for key in claim.contested)


def _attempts(scene: Scene, claim: Claim, classed: list[Classed]) -> list[tuple[list[Classed], bool]]:
    borrow = [each for each in classed if not each.forbids_borrowing], True
    no_borrow = classed, False
    may_borrow = claim.demand.policy.borrow != "Never"
    if all(each.reason == IN_QUEUE for each in classed) or not (may_borrow or _under_nominal(scene, claim)):
        return [borrow]
    return [borrow, no_borrow] if may_borrow or any(each.advantage for each in classed) else [no_borrow, borrow]


def _flat_attempts(scene: Scene, claim: Claim, classed: list[Classed]) -> list[tuple[list[Classed], bool]]:
    borrow = [each for each in classed if not each.forbids_borrowing], True
    if all(each.reason == IN_QUEUE for each in classed) or not _under_nominal(scene, claim):
        return [borrow]
    return [(classed, True)] if claim.demand.policy.borrow != "Never" else [(classed, False), borrow]


def _attempt(
    ledger: Ledger, claim: Claim, listed: list[Classed], pool: list[Holding], borrowing: bool
) -> Search | None:
    taken: list[Target] = []
    for each in listed:
        if all(ledger.borrows(node, claim.contested) for node in each.borrowers):
            ledger.remove(each.holding.queue, each.holding.use)
            taken.append(Target(each.holding, each.reason))
            borrowing = borrowing and not each.forbids_borrowing
            if ledger.fits(claim.demand.queue, claim.request, borrowing):
                return fill_back(ledger, claim, taken, pool, borrowing)
    return None
