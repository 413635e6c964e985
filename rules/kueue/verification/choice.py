"""Why a victim was taken and others were not. Only what is true of every workload left running is said."""

from typing import Literal

from ..preemption.candidates import policy_allows
from ..quota.tree import sides
from ..workloads import Holding
from .reruns import Rerun

Ground = Literal[
    "only-candidate",
    "all-needed",
    "highest-share",
    "other-queues-first",
    "lowest-priority",
    "most-recent",
    "tie",
    "smaller-not-enough",
    "first-eligible",
]
Shelter = Literal["within-nominal", "other-resources", "policy", "outranks", "admitted-earlier", "not-needed"]


def grounds(rerun: Rerun) -> list[Ground]:
    snapshot, demand, victim = rerun.plausible
    search = rerun.decision.search
    settled = {target.holding.uid for target in search.targets} | {holding.uid for holding in search.put_back}
    left = [each for each in search.candidates if each.uid not in settled and not each.evicted]
    if not left and not search.put_back:
        return ["only-candidate" if len(search.candidates) == 1 else "all-needed"]
    is_own, fair = victim.queue is demand.queue, snapshot.behaviour.fair_sharing
    peers = [each for each in left if (each.queue is victim.queue if fair else (each.queue is demand.queue) == is_own)]
    others = {each.queue for each in left} - {victim.queue, demand.queue}
    pairs = [
        sides(victim.queue, other) if snapshot.behaviour.tree_shares else (victim.queue, other) for other in others
    ]
    level = [each for each in peers if each.priority == victim.priority]
    is_lowest = all(each.priority >= victim.priority for each in peers)
    is_latest = is_lowest and all(each.reserved_at <= victim.reserved_at for each in level)
    is_tied = any(each.reserved_at == victim.reserved_at for each in level)
    found: dict[Ground, object] = {
        "highest-share": fair
        and pairs
        and all(snapshot.share(ours) >= snapshot.share(theirs) for ours, theirs in pairs),
        "other-queues-first": not fair and not is_own and any(each.queue is demand.queue for each in left),
        "lowest-priority": is_lowest and len(level) < len(peers),
        "most-recent": level and is_latest and not is_tied,
        "tie": is_latest and is_tied,
        "smaller-not-enough": search.put_back,
    }
    return [ground for ground, holds in found.items() if holds] or ["first-eligible"]


def spared(rerun: Rerun) -> list[tuple[Holding, Shelter]]:
    """The workloads that the decision left running in the victim's queue."""
    snapshot, _, victim = rerun.plausible
    left = (each for each in snapshot.by_queue[victim.queue] if not rerun.decision.reason_for(each.uid))
    return [(each, _shelter(rerun, each)) for each in left if not each.evicted]


def _shelter(rerun: Rerun, holding: Holding) -> Shelter:
    snapshot, demand, victim = rerun.plausible
    contested = rerun.decision.assignment.contested
    if holding.use.keys().isdisjoint(contested):
        alike = [key for key in holding.use if any(key[1] == resource for _, resource in contested)]
        is_safe = alike and holding.queue is not demand.queue and not snapshot.ledger.borrows(holding.queue, alike)
        return "within-nominal" if is_safe else "other-resources"
    if not policy_allows(snapshot, demand, holding):
        return "policy"
    if holding.priority > victim.priority:
        return "outranks"
    is_earlier = holding.priority == victim.priority and holding.reserved_at < victim.reserved_at
    return "admitted-earlier" if is_earlier else "not-needed"
