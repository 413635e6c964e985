"""Why a waiting workload cannot preempt its way in. Kueue does not say, so this retraces where its search failed."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..preemption import fair
from ..preemption.candidates import policy_allows, rivals, under_threshold
from ..scheduling.decision import Decision, decide_among
from ..scheduling.flavors import Mode
from ..scheduling.requests import pinned_to_one_flavor
from ..snapshot import Snapshot
from ..workloads import FlavorAssignment, Holding

BarrierKind = Literal[
    "no-policy",
    "above-nominal",
    "other-flavor",
    "own-queue-policy",
    "own-queue-priority",
    "reclaim-policy",
    "no-borrowers",
    "borrower-priority",
    "would-borrow",
    "threshold",
    "shares",
    "borrow-policy-ignored",
    "not-enough",
]


# Each of these names the workloads whose protection is the whole reason, so "not-enough" would add nothing.
_COMPLETE_REASONS: tuple[BarrierKind, ...] = ("shares", "would-borrow", "threshold", "borrower-priority")


class Barrier(NamedTuple):
    """One rule that stands between a waiting workload and its victims."""

    kind: BarrierKind
    about: tuple[Holding, ...] = ()  # the workloads that it protects
    flavor: str | None = None


def barriers(snapshot: Snapshot, decision: Decision) -> list[Barrier]:
    """The barriers of a decision that neither fits nor found victims: first in the cohort, then in its own queue."""
    demand = decision.assignment.demand
    policy = demand.policy
    may_reclaim = policy.reclaim != "Never" and demand.queue.parent is not None
    if policy.within_queue == "Never" and not may_reclaim:
        return [Barrier("no-policy")]
    if decision.mode == Mode.NO_FIT:
        return [Barrier("above-nominal")]
    if alternative := on_another_flavor(snapshot, decision):
        flavor, other_decision = alternative
        victims = tuple(target.holding for target in other_decision.search.targets)
        return [Barrier("other-flavor", victims, flavor)]

    all_rivals = rivals(snapshot, decision.assignment)
    in_own_queue = tuple(rival for rival in all_rivals if rival.queue is demand.queue)
    borrowers = tuple(rival for rival in all_rivals if rival.queue is not demand.queue)
    in_cohort = list(_in_cohort(snapshot, decision, borrowers)) if demand.queue.parent else []
    if in_own_queue and not any(policy_allows(snapshot, demand, rival) for rival in in_own_queue):
        kind = "own-queue-policy" if policy.within_queue == "Never" else "own-queue-priority"
        return [*in_cohort, Barrier(kind, in_own_queue)]
    candidates = decision.search.candidates
    if in_cohort and not in_own_queue and (not candidates or in_cohort[0].kind in _COMPLETE_REASONS):
        return in_cohort
    return [*in_cohort, Barrier("not-enough", candidates)]


def on_another_flavor(snapshot: Snapshot, decision: Decision) -> tuple[str, Decision] | None:
    """A flavor on which there would be victims, with that decision. Kueue preempts only on the flavor that it chose."""
    chosen_flavors = {flavor for flavor, _ in decision.assignment.request}
    for requests in pinned_to_one_flavor(decision.requests):
        alternative = decide_among(snapshot, decision.assignment.demand, requests)
        other_flavors = [flavor for flavor, _ in alternative.assignment.request if flavor not in chosen_flavors]
        if alternative.search.targets and other_flavors:
            return other_flavors[0], alternative
    return None


def _in_cohort(snapshot: Snapshot, decision: Decision, borrowers: tuple[Holding, ...]) -> Iterator[Barrier]:
    """What protects the workloads of the other queues that borrow a contested resource."""
    assignment, demand = decision.assignment, decision.assignment.demand
    if not borrowers:
        flavor = next((flavor for flavor, _ in assignment.contested), None)
        yield Barrier("no-borrowers", flavor=flavor)
        return
    allowed = tuple(borrower for borrower in borrowers if policy_allows(snapshot, demand, borrower))
    if not allowed:
        yield Barrier("reclaim-policy" if demand.policy.reclaim == "Never" else "borrower-priority", borrowers)
        return
    all_gone = snapshot.without((*allowed, *decision.search.candidates))
    if not all_gone.ledger.fits(demand.queue, assignment.request):
        if protected := tuple(borrower for borrower in borrowers if borrower not in allowed):
            yield Barrier("borrower-priority", protected)
        return
    # The policy reaches enough workloads, so it was the search's own rules that spared them.
    if snapshot.behaviour.fair_sharing:
        yield from _under_fair_sharing(snapshot, assignment, allowed)
    else:
        yield from _under_classical_preemption(snapshot, assignment, allowed)


def _under_fair_sharing(
    snapshot: Snapshot, assignment: FlavorAssignment, allowed: tuple[Holding, ...]
) -> Iterator[Barrier]:
    behaviour = snapshot.behaviour
    if behaviour.reclaims_within_nominal and fair.within_nominal(snapshot, assignment):
        return  # No shares were compared.
    yield Barrier("shares", allowed)
    if assignment.demand.policy.borrow != "Never" and not behaviour.threshold_overrides_shares:
        yield Barrier("borrow-policy-ignored")


def _under_classical_preemption(
    snapshot: Snapshot, assignment: FlavorAssignment, allowed: tuple[Holding, ...]
) -> Iterator[Barrier]:
    """A workload that would borrow can only take those that `borrowWithinCohort` reaches."""
    demand = assignment.demand
    if snapshot.ledger.holds(demand.queue, assignment.request):
        return
    if demand.policy.borrow == "Never":
        yield Barrier("would-borrow", allowed)
    elif protected := tuple(borrower for borrower in allowed if not under_threshold(demand, borrower)):
        is_by_threshold = any(borrower.priority < demand.priority for borrower in protected)
        yield Barrier("threshold" if is_by_threshold else "borrower-priority", protected)
