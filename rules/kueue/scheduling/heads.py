"""The order in which one cycle handles the heads of a tree's queues, and what a waiting head holds back."""

from collections.abc import Iterable
from heapq import merge
from operator import itemgetter
from typing import Literal

from ...terms import Use
from ..quota.shares import NO_SHARE, Share, share
from ..quota.tree import ResourceNode, sides
from ..snapshot import Snapshot
from .decision import Decision
from .flavors import Mode

Rule = Literal["not-borrowing", "share", "priority", "age"]
_RULES: tuple[Rule, ...] = ("not-borrowing", "share", "priority", "age")


def in_order(snapshot: Snapshot, heads: Iterable[Decision]) -> list[Decision]:
    """Under fair sharing this is a tournament up the tree. It is judged on the scene as the cycle began."""
    waiting = {head.assignment.demand.queue: head for head in heads}
    if not (snapshot.behaviour.fair_sharing and snapshot.behaviour.tree_shares):
        return sorted(waiting.values(), key=lambda head: _rank(snapshot, head, head.assignment.demand.queue))
    lines = {queue: [head] for queue, head in waiting.items()}
    cohorts = {node for queue in waiting for node in queue.lineage[1:]}
    for cohort in sorted(cohorts, key=lambda node: node.height):
        ranked = (
            [((_rank(snapshot, head, child), child.name), head) for head in lines.pop(child)]
            for child in cohort.children
            if child in lines
        )
        lines[cohort] = [head for _, head in merge(*ranked, key=itemgetter(0))]
    return [head for line in lines.values() for head in line]


def precedence(snapshot: Snapshot, first: Decision, second: Decision) -> Rule | None:
    """The rule that puts `first` ahead of `second`. None if they tie, or go the other way round."""
    nodes = first.assignment.demand.queue, second.assignment.demand.queue
    if snapshot.behaviour.fair_sharing and snapshot.behaviour.tree_shares:
        nodes = sides(*nodes)
    ahead, behind = _rank(snapshot, first, nodes[0]), _rank(snapshot, second, nodes[1])
    if ahead >= behind:
        return None
    return next(rule for rule, one, other in zip(_RULES, ahead, behind, strict=True) if one != other)


def held_back(snapshot: Snapshot, head: Decision) -> Use:
    """What a head keeps from later heads for the rest of the cycle."""
    queue, request = head.assignment.demand.queue, head.assignment.request
    if head.succeeds:
        return request
    if head.mode == Mode.NO_FIT or (snapshot.behaviour.reclaimer_holds_nothing and queue.policy.reclaim == "Any"):
        return {}
    held: Use = {}
    for key, amount in request.items():
        quota = queue.quota(key)
        extra = quota.borrowing_limit if head.height else 0
        room = amount if extra is None else quota.nominal + extra - snapshot.ledger.used(queue, key)
        held[key] = max(0, min(amount, room))
    return held


def _rank(snapshot: Snapshot, head: Decision, side: ResourceNode) -> tuple[int, Share, int, float]:
    behaviour, demand, request = snapshot.behaviour, head.assignment.demand, head.assignment.request
    borrowing, own_share = head.height if behaviour.hierarchical else min(head.height, 1), NO_SHARE
    if behaviour.fair_sharing:
        (ledger := snapshot.ledger.copy()).add(demand.queue, request)
        borrowing = behaviour.non_borrowers_first and ledger.borrows(side, request)
        own_share = share(ledger, side, behaviour)
    return borrowing, own_share, -demand.priority if behaviour.priority_across_queues else 0, demand.queued_at
