"""Who is a queue's head, in which order one cycle handles the heads, and what a head keeps from later ones."""

from collections.abc import Iterable
from heapq import merge
from operator import itemgetter
from typing import Literal

from ...terms import Use
from ..quota.shares import NO_SHARE, Share, share
from ..quota.tree import ResourceNode, sides
from ..snapshot import Kept, Snapshot
from ..workloads import Demand
from .decision import Decision, places_for
from .flavors import Mode

Rule = Literal["not-borrowing", "share", "priority", "age"]
_RULES: tuple[Rule, ...] = ("not-borrowing", "share", "priority", "age")
_Rank = tuple[int, Share, int, float]  # It has one value for each of those rules. The lowest rank goes first.


def line_order(demand: Demand) -> tuple[float, int, float, str]:
    """The sort key within one queue. Mirrors `queueOrderingFunc` in pkg/cache/queue/cluster_queue.go."""
    return demand.recent_usage, -demand.priority, demand.queued_at, demand.uid


def in_order(snapshot: Snapshot, heads: Iterable[Decision]) -> list[Decision]:
    """Mirrors `makeIterator` in pkg/scheduler/scheduler.go."""
    by_queue = {head.assignment.demand.queue: head for head in heads}
    if _has_tournament(snapshot):
        return _tournament(snapshot, by_queue)
    return sorted(by_queue.values(), key=lambda head: _rank(snapshot, head, head.assignment.demand.queue))


def precedence(snapshot: Snapshot, first: Decision, second: Decision) -> Rule | None:
    """The rule that puts `first` ahead of `second`. None if they tie, or go the other way round."""
    first_side, second_side = first.assignment.demand.queue, second.assignment.demand.queue
    if _has_tournament(snapshot):
        first_side, second_side = sides(first_side, second_side)
    first_rank = _rank(snapshot, first, first_side)
    second_rank = _rank(snapshot, second, second_side)
    if first_rank >= second_rank:
        return None
    return next(rule for rule, one, other in zip(_RULES, first_rank, second_rank, strict=True) if one != other)


def held_back(snapshot: Snapshot, head: Decision, is_preemptor: bool = False) -> Use:
    """What a head keeps from later heads for the rest of the cycle.

    Even one that found no victims keeps some, or borrowers could take each bit of quota as it comes free.
    Mirrors `reserveCapacityForUnreclaimablePreempt` and `quotaResourcesToReserve` in pkg/scheduler/scheduler.go.
    """
    queue, request = head.assignment.demand.queue, head.assignment.request
    if head.succeeds:
        return request
    if head.mode == Mode.NO_FIT:
        return {}
    goes_first = is_preemptor and snapshot.behaviour.preemptors_first
    if snapshot.behaviour.reclaimer_holds_nothing and queue.policy.reclaim == "Any" and not goes_first:
        return {}  # It can take its quota back from anyone later.
    reserved: Use = {}
    for key, amount in request.items():
        quota = queue.quota(key)
        may_borrow = quota.borrowing_limit if head.height else 0
        if may_borrow is not None:
            room = quota.nominal + may_borrow - snapshot.ledger.used(queue, key)
            amount = min(amount, room)
        reserved[key] = max(0, amount)
    return reserved


def kept_by(snapshot: Snapshot, head: Decision, is_preemptor: bool = False) -> Kept:
    """One that keeps quota back keeps its places too."""
    use = held_back(snapshot, head, is_preemptor)
    return Kept(head.assignment.demand.queue, use, places_for(snapshot, head) if use else ())


def _has_tournament(snapshot: Snapshot) -> bool:
    return snapshot.behaviour.fair_sharing and snapshot.behaviour.tree_shares


def _tournament(snapshot: Snapshot, heads: dict[ResourceNode, Decision]) -> list[Decision]:
    """From the leaves up, each cohort merges the heads of its children, judging each by the share of that child.

    Mirrors `runTournament` in pkg/scheduler/fair_sharing_iterator.go. Kueue runs it again after each head, with the
    shares as they then are. We judge all on the snapshot with which the cycle began.
    """
    ordered_below = {queue: [head] for queue, head in heads.items()}
    cohorts = {cohort for queue in heads for cohort in queue.lineage[1:]}
    for cohort in sorted(cohorts, key=lambda node: node.height):
        ranked_by_child: list[list[tuple[_Rank, str, Decision]]] = []
        for child in cohort.children:
            if child_heads := ordered_below.pop(child, None):
                ranked_by_child.append([(_rank(snapshot, head, child), child.name, head) for head in child_heads])
        merged = merge(*ranked_by_child, key=itemgetter(0, 1))
        ordered_below[cohort] = [head for _, _, head in merged]
    return [head for tree_heads in ordered_below.values() for head in tree_heads]


def _rank(snapshot: Snapshot, head: Decision, side: ResourceNode) -> _Rank:
    """`side` is the head's queue, or the cohort above it whose share counts.

    A head that need not borrow goes first, so that nobody borrows quota which its owner is about to use. Mirrors
    `makeClassicalIterator` in pkg/scheduler/scheduler.go, and `less` in pkg/scheduler/fair_sharing_iterator.go.
    """
    behaviour, demand, request = snapshot.behaviour, head.assignment.demand, head.assignment.request
    if behaviour.fair_sharing:
        ledger = snapshot.ledger.copy()
        ledger.add(demand.queue, request)
        borrowing = behaviour.non_borrowers_first and ledger.borrows(side, request)
        share_if_admitted = share(ledger, side, behaviour)
    else:
        borrowing = head.height if behaviour.hierarchical else min(head.height, 1)
        share_if_admitted = NO_SHARE
    priority = demand.priority if behaviour.priority_across_queues else 0
    return borrowing, share_if_admitted, -priority, demand.queued_at
