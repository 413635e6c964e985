"""Why a waiting workload cannot preempt its way in, and which changes would let it start."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..preemption import fair
from ..preemption.candidates import policy_allows, rivals, under_threshold
from ..scheduling.decision import Decision, decide_among, each_flavor
from ..scheduling.flavors import Mode
from ..snapshot import Snapshot
from ..workloads import Holding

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


class Barrier(NamedTuple):
    kind: BarrierKind
    about: tuple[Holding, ...] = ()  # the workloads that it protects
    flavor: str | None = None


def barriers(snapshot: Snapshot, decision: Decision) -> list[Barrier]:
    """For a decision that neither fits nor found victims."""
    assignment, demand = decision.assignment, decision.assignment.demand
    policy = demand.policy
    if policy.within_queue == "Never" and (policy.reclaim == "Never" or demand.queue.parent is None):
        return [Barrier("no-policy")]
    if decision.mode == Mode.NO_FIT:
        return [Barrier("above-nominal")]
    if other := on_another_flavor(snapshot, decision):
        return [Barrier("other-flavor", tuple(t.holding for t in other[1].search.targets), other[0])]
    found = rivals(snapshot, assignment)
    own = tuple(each for each in found if each.queue is demand.queue)
    listed = list(_in_cohort(snapshot, decision, tuple(each for each in found if each.queue is not demand.queue)))
    if own and not any(policy_allows(snapshot, demand, each) for each in own):
        listed.append(Barrier("own-queue-policy" if policy.within_queue == "Never" else "own-queue-priority", own))
    elif (
        own
        or not listed
        or (
            decision.search.candidates
            and listed[0].kind not in ("shares", "would-borrow", "threshold", "borrower-priority")
        )
    ):
        listed.append(Barrier("not-enough", decision.search.candidates))
    return listed


def _in_cohort(snapshot: Snapshot, decision: Decision, borrowers: tuple[Holding, ...]) -> Iterator[Barrier]:
    assignment, demand, behaviour = decision.assignment, decision.assignment.demand, snapshot.behaviour
    policy, queue = demand.policy, demand.queue
    allowed = tuple(each for each in borrowers if policy_allows(snapshot, demand, each))
    if queue.parent is None:
        return
    if not borrowers:
        yield Barrier("no-borrowers", flavor=assignment.contested[0][0] if assignment.contested else None)
    elif not allowed:
        yield Barrier("reclaim-policy" if policy.reclaim == "Never" else "borrower-priority", borrowers)
    elif not snapshot.without((*allowed, *decision.search.candidates)).ledger.fits(queue, assignment.request):
        if len(allowed) < len(borrowers):
            yield Barrier("borrower-priority", tuple(each for each in borrowers if each not in allowed))
    elif behaviour.fair_sharing:
        if not (behaviour.reclaims_within_nominal and fair.within_nominal(snapshot, assignment)):
            yield Barrier("shares", allowed)
            if policy.borrow != "Never" and not behaviour.threshold_overrides_shares:
                yield Barrier("borrow-policy-ignored")
    elif not snapshot.ledger.holds(queue, assignment.request):
        safe = tuple(each for each in allowed if not under_threshold(demand, each))
        if policy.borrow == "Never":
            yield Barrier("would-borrow", allowed)
        elif safe:
            is_by_threshold = any(each.priority < demand.priority for each in safe)
            yield Barrier("threshold" if is_by_threshold else "borrower-priority", safe)


def on_another_flavor(snapshot: Snapshot, decision: Decision) -> tuple[str, Decision] | None:
    chosen = {flavor for flavor, _ in decision.assignment.request}
    for asked in each_flavor(decision.asked):
        other = decide_among(snapshot, decision.assignment.demand, asked)
        if other.search.targets and (new := [flavor for flavor, _ in other.assignment.request if flavor not in chosen]):
            return new[0], other
    return None
