"""Why a waiting workload cannot preempt its way in. Kueue does not say, so this retraces where its search failed."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ..preemption import fair
from ..preemption.candidates import policy_allows, rivals, under_threshold
from ..preemption.search import search
from ..preemption.targets import Clearing
from ..scheduling.decision import Decision, decide_among
from ..scheduling.flavors import Mode
from ..scheduling.requests import pinned_to_one_flavor
from ..snapshot import Snapshot
from ..workloads import Demand, FlavorAssignment, Holding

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
    "borrowing-ends-first",
]
_IMPLIED_BY: dict[BarrierKind, BarrierKind] = {
    "own-queue-policy": "no-policy",
    "reclaim-policy": "no-policy",
    "would-borrow": "above-nominal",
}


class Barrier(NamedTuple):
    """One rule that stands between a waiting workload and its victims."""

    kind: BarrierKind
    about: tuple[Holding, ...] = ()  # the workloads that it protects
    flavor: str | None = None


def barriers(snapshot: Snapshot, decision: Decision) -> list[Barrier]:
    """All the barriers of a decision that neither fits nor found victims, since lifting only one would not help."""
    demand = decision.assignment.demand
    has_cohort = demand.queue.parent is not None
    all_rivals = [rival for rival in rivals(snapshot, decision.assignment) if rival.uid != demand.replaces]
    in_own_queue = tuple(rival for rival in all_rivals if rival.queue is demand.queue)
    borrowers = tuple(rival for rival in all_rivals if rival.queue is not demand.queue)

    standing: list[Barrier] = []
    if demand.policy.within_queue == "Never" and (demand.policy.reclaim == "Never" or not has_cohort):
        standing.append(Barrier("no-policy"))
    if decision.mode == Mode.NO_FIT:
        standing.append(Barrier("above-nominal"))
    elif alternative := on_another_flavor(snapshot, decision):
        flavor, other_decision = alternative
        victims = tuple(target.holding for target in other_decision.search.targets)
        standing.append(Barrier("other-flavor", victims, flavor))
    if has_cohort:
        standing += _in_cohort(snapshot, decision, borrowers, in_own_queue)
    standing += _in_own_queue(snapshot, demand, in_own_queue)
    allowed = tuple(rival for rival in all_rivals if policy_allows(snapshot, demand, rival))
    is_enough = bool(allowed) and _fits_without(snapshot, decision, allowed)
    if not standing and is_enough and borrowers and decision.assignment.to_place:
        # Removals that free no place can end a queue's borrowing, and so shield the rest. See `candidateIsValid`.
        standing.append(Barrier("borrowing-ends-first", tuple(rival for rival in allowed if rival in borrowers)))
    if not standing or (allowed and not is_enough):
        standing.append(Barrier("not-enough", allowed))
    by_kind = {barrier.kind: barrier for barrier in standing}
    implied = {kind for kind, broader in _IMPLIED_BY.items() if broader in by_kind}
    return [barrier for kind, barrier in by_kind.items() if kind not in implied]


def on_another_flavor(snapshot: Snapshot, decision: Decision) -> tuple[str, Decision] | None:
    """A flavor on which there would be victims, with that decision. Kueue preempts only on the flavor that it chose."""
    chosen_flavors = {flavor for flavor, _ in decision.assignment.request}
    for requests in pinned_to_one_flavor(decision.requests):
        if all(chosen_flavors.issuperset(request.flavors) for request in requests):
            continue
        alternative = decide_among(snapshot, decision.assignment.demand, requests)
        other_flavors = [flavor for flavor, _ in alternative.assignment.request if flavor not in chosen_flavors]
        if alternative.search.targets and other_flavors:
            return other_flavors[0], alternative
    return None


def _in_own_queue(snapshot: Snapshot, demand: Demand, holders: tuple[Holding, ...]) -> Iterator[Barrier]:
    if not holders:
        return
    if demand.policy.within_queue == "Never":
        yield Barrier("own-queue-policy", holders)
    if not any(holding.priority < demand.priority or policy_allows(snapshot, demand, holding) for holding in holders):
        yield Barrier("own-queue-priority", holders)


def _in_cohort(
    snapshot: Snapshot, decision: Decision, borrowers: tuple[Holding, ...], in_own_queue: tuple[Holding, ...]
) -> Iterator[Barrier]:
    """What protects the workloads of the other queues that borrow a contested resource."""
    assignment, demand = decision.assignment, decision.assignment.demand
    if not borrowers:
        flavor = next((flavor for flavor, _ in assignment.contested), None)
        yield Barrier("no-borrowers", flavor=flavor)
        return
    own_candidates = tuple(holding for holding in in_own_queue if policy_allows(snapshot, demand, holding))
    allowed = tuple(borrower for borrower in borrowers if policy_allows(snapshot, demand, borrower))
    protected = tuple(borrower for borrower in borrowers if borrower not in allowed)
    if demand.policy.reclaim == "Never":
        yield Barrier("reclaim-policy", borrowers)
    elif protected and not _fits_without(snapshot, decision, (*allowed, *own_candidates)):
        yield Barrier("borrower-priority", protected)
    # The search's own rules may spare the borrowers, even if the policy reached them all.
    if not _fits_without(snapshot, decision, (*borrowers, *own_candidates)):
        return
    if snapshot.behaviour.fair_sharing:
        is_reached = _fits_without(snapshot, decision, (*allowed, *own_candidates))
        yield from _under_fair_sharing(snapshot, assignment, allowed if is_reached else borrowers, is_reached)
    elif not snapshot.without(own_candidates).ledger.holds(demand.queue, assignment.request):
        yield from _while_borrowing(demand, allowed or borrowers)
    elif not snapshot.ledger.holds(demand.queue, assignment.request) and not protected:
        yield from _while_borrowing(demand, allowed)


def _under_fair_sharing(
    snapshot: Snapshot, assignment: FlavorAssignment, borrowers: tuple[Holding, ...], is_reached: bool
) -> Iterator[Barrier]:
    """`is_reached` if the queue's policy reaches enough of the borrowers as it is."""
    behaviour, demand = snapshot.behaviour, assignment.demand
    if behaviour.reclaims_within_nominal and fair.within_nominal(snapshot, assignment):
        return  # No shares were compared.
    from_anyone = demand._replace(policy=replace(demand.policy, reclaim="Any"))
    if is_reached or not search(snapshot, assignment._replace(demand=from_anyone)).targets:
        yield Barrier("shares", borrowers)
        if demand.policy.borrow != "Never" and not behaviour.threshold_overrides_shares:
            yield Barrier("borrow-policy-ignored")


def _while_borrowing(demand: Demand, borrowers: tuple[Holding, ...]) -> Iterator[Barrier]:
    """A workload that would borrow can only take those that `borrowWithinCohort` reaches."""
    if demand.policy.borrow == "Never":
        yield Barrier("would-borrow", borrowers)
        return
    protected = tuple(borrower for borrower in borrowers if not under_threshold(demand, borrower))
    if above_threshold := tuple(borrower for borrower in protected if borrower.priority < demand.priority):
        yield Barrier("threshold", above_threshold)
    if not_lower := tuple(borrower for borrower in protected if borrower.priority >= demand.priority):
        yield Barrier("borrower-priority", not_lower)


def _fits_without(snapshot: Snapshot, decision: Decision, holders: tuple[Holding, ...]) -> bool:
    clearing = Clearing(snapshot, decision.assignment)
    for holding in holders:
        clearing.remove(holding)
    return clearing.fits()
