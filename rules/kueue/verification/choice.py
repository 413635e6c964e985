"""Why a victim was taken and others were not. It puts `candidate_order` and the searches into words."""

from collections.abc import Iterator
from typing import Literal

from ..preemption.candidates import policy_allows
from ..quota.tree import ResourceNode, sides
from ..scheduling.decision import decide_among
from ..snapshot import Snapshot
from ..workloads import Holding
from .reruns import Rerun

# Why the victim was chosen.
Ground = Literal[
    "only-candidate",
    "all-needed",
    "highest-share",
    "highest-branch-share",
    "other-queues-first",
    "lowest-priority",
    "most-recent",
    "tie",
    "smaller-not-enough",
    "first-eligible",
    "highest-usage",
    "lower-priority-frees-no-place",
    "earlier-free-no-place",
]
# Why another workload of its queue was not.
Shelter = Literal[
    "within-nominal",
    "other-resources",
    "policy",
    "outranks",
    "admitted-earlier",
    "not-needed",
    "lower-usage",
    "frees-no-place",
]


def grounds(rerun: Rerun) -> list[Ground]:
    """Each ground is given only if it holds against every candidate that the search passed over."""
    snapshot, demand, victim = rerun.plausible
    search = rerun.decision.search
    passed_over = _passed_over(rerun)
    if not passed_over and not search.put_back:
        return ["only-candidate" if len(search.candidates) == 1 else "all-needed"]

    # Priority and age only rank the victim among its peers. Fair sharing picks a queue first, and classical
    # preemption puts all other queues before the preemptor's.
    true_grounds: list[Ground] = []
    if snapshot.behaviour.fair_sharing:
        peers = [candidate for candidate in passed_over if candidate.queue is victim.queue]
        if highest := highest_shares(rerun):
            true_grounds.append("highest-share" if highest == [victim.queue] else "highest-branch-share")
    else:
        in_preemptor_queue = [candidate for candidate in passed_over if candidate.queue is demand.queue]
        in_other_queues = [candidate for candidate in passed_over if candidate.queue is not demand.queue]
        peers = in_preemptor_queue if victim.queue is demand.queue else in_other_queues
        if victim.queue is not demand.queue and in_preemptor_queue:
            true_grounds.append("other-queues-first")
    is_above_some = any(_has_used_less(snapshot, peer, victim) for peer in peers)
    if is_above_some and not any(_has_used_less(snapshot, victim, peer) for peer in peers):
        true_grounds.append("highest-usage")
    if search.put_back and is_for_its_place(rerun):
        is_any_lower = any(holding.priority < victim.priority for holding in search.put_back)
        return [*true_grounds, "lower-priority-frees-no-place" if is_any_lower else "earlier-free-no-place"]
    true_grounds += _among_peers(victim, peers)
    if search.put_back:
        true_grounds.append("smaller-not-enough")
    return true_grounds or ["first-eligible"]


def highest_shares(rerun: Rerun) -> list[ResourceNode]:
    """The victim's queue or the cohorts above it, whichever stood for it against the queues that were passed over.

    They come from the root down. There are none unless each had the higher share.
    """
    snapshot, demand, victim = rerun.plausible
    if not snapshot.behaviour.fair_sharing:
        return []
    others = {candidate.queue for candidate in _passed_over(rerun)} - {victim.queue, demand.queue}
    pairs = [
        sides(victim.queue, other) if snapshot.behaviour.tree_shares else (victim.queue, other) for other in others
    ]
    if any(snapshot.share(own_side) < snapshot.share(other_side) for own_side, other_side in pairs):
        return []
    own_sides = {own_side for own_side, _ in pairs}
    return [node for node in reversed(victim.queue.lineage) if node in own_sides]


def is_for_its_place(rerun: Rerun) -> bool:
    """Whether quota alone would have left the victim running."""
    snapshot, demand, victim = rerun.plausible
    if not rerun.decision.assignment.to_place:
        return False
    return not decide_among(snapshot.by_quota_alone(), demand, rerun.decision.requests).reason_for(victim.uid)


def spared(rerun: Rerun) -> list[tuple[Holding, Shelter]]:
    """The workloads that the decision left running in the victim's queue, each with what sheltered it."""
    snapshot, _, victim = rerun.plausible
    no_help = {holding.uid for holding in rerun.decision.search.put_back} if is_for_its_place(rerun) else set[str]()
    taken = rerun.decision.reasons()
    return [
        (holding, "frees-no-place" if holding.uid in no_help else _shelter(rerun, holding))
        for holding in snapshot.held_in(victim.queue)
        if not holding.evicted and holding.uid not in taken
    ]


def _passed_over(rerun: Rerun) -> list[Holding]:
    search = rerun.decision.search
    taken = {target.holding.uid for target in search.targets} | {holding.uid for holding in search.put_back}
    return [candidate for candidate in search.candidates if candidate.uid not in taken and not candidate.evicted]


def _has_used_less(snapshot: Snapshot, one: Holding, other: Holding) -> bool:
    """Whether admission fair sharing takes the `other` workload first."""
    if not snapshot.behaviour.victims_by_usage or one.queue is not other.queue:
        return False
    return snapshot.recent_usage_of(one) < snapshot.recent_usage_of(other)


def _among_peers(victim: Holding, peers: list[Holding]) -> Iterator[Ground]:
    if any(peer.priority < victim.priority for peer in peers):
        return
    if any(peer.priority > victim.priority for peer in peers):
        yield "lowest-priority"
    starts_at_same_priority = [peer.reserved_at for peer in peers if peer.priority == victim.priority]
    if not starts_at_same_priority:
        return
    latest_start = max(starts_at_same_priority)
    if victim.reserved_at > latest_start:
        yield "most-recent"
    elif victim.reserved_at == latest_start:
        yield "tie"  # Times are whole seconds, so the UID decided.


def _shelter(rerun: Rerun, holding: Holding) -> Shelter:
    snapshot, demand, victim = rerun.plausible
    contested = rerun.decision.assignment.contested
    if holding.use.keys().isdisjoint(contested):
        # If it holds the same resource in another flavor, it matters that its queue does not borrow that flavor.
        contested_resources = {resource for _, resource in contested}
        in_other_flavors = [(flavor, resource) for flavor, resource in holding.use if resource in contested_resources]
        is_of_other_queue = holding.queue is not demand.queue
        if in_other_flavors and is_of_other_queue and not snapshot.ledger.borrows(holding.queue, in_other_flavors):
            return "within-nominal"
        return "other-resources"
    if not policy_allows(snapshot, demand, holding):
        return "policy"
    if _has_used_less(snapshot, holding, victim):
        return "lower-usage"
    if holding.priority > victim.priority:
        return "outranks"
    if holding.priority == victim.priority and holding.reserved_at < victim.reserved_at:
        return "admitted-earlier"
    return "not-needed"
