"""Why a waiting workload cannot preempt its way in, and which changes would let it start."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ....events.facts.values import Amounts
from ..preemption import fair
from ..preemption.candidates import policy_allows, rivals, under_threshold
from ..scheduling.decision import Decision, decide, decide_among, each_flavor
from ..scheduling.flavors import Mode
from ..snapshot import Snapshot
from ..workloads import HIGHEST_PRIORITY, Demand, Holding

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
RemedyKind = Literal["smaller", "raise-priority", "select-flavor", "policy"]


class Barrier(NamedTuple):
    kind: BarrierKind
    about: tuple[Holding, ...] = ()  # the workloads that it protects
    flavor: str | None = None


class Remedy(NamedTuple):
    kind: RemedyKind
    size: Amounts | None = None
    setting: str | None = None  # a flavor, or a field of the queue with its new value
    preempts: bool = False


def barriers(snapshot: Snapshot, decision: Decision) -> list[Barrier]:
    """For a decision that neither fits nor found victims."""
    claim, demand = decision.claim, decision.claim.demand
    policy = demand.policy
    if policy.within_queue == "Never" and (policy.reclaim == "Never" or demand.queue.parent is None):
        return [Barrier("no-policy")]
    if decision.mode == Mode.NO_FIT:
        return [Barrier("above-nominal")]
    if other := _on_another_flavor(snapshot, decision):
        return [Barrier("other-flavor", tuple(t.holding for t in other[1].search.targets), other[0])]
    found = rivals(snapshot, claim)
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
    claim, demand, behaviour = decision.claim, decision.claim.demand, snapshot.behaviour
    policy, queue = demand.policy, demand.queue
    allowed = tuple(each for each in borrowers if policy_allows(snapshot, demand, each))
    if queue.parent is None:
        return
    if not borrowers:
        yield Barrier("no-borrowers", flavor=claim.contested[0][0] if claim.contested else None)
    elif not allowed:
        yield Barrier("reclaim-policy" if policy.reclaim == "Never" else "borrower-priority", borrowers)
    elif not snapshot.without((*allowed, *decision.search.candidates)).ledger.fits(queue, claim.request):
        if len(allowed) < len(borrowers):
            yield Barrier("borrower-priority", tuple(each for each in borrowers if each not in allowed))
    elif behaviour.fair_sharing:
        if not (behaviour.reclaims_within_nominal and fair.within_nominal(snapshot, claim)):
            yield Barrier("shares", allowed)
            if policy.borrow != "Never" and not behaviour.threshold_overrides_shares:
                yield Barrier("borrow-policy-ignored")
    elif not snapshot.ledger.holds(queue, claim.request):
        safe = tuple(each for each in allowed if not under_threshold(demand, each))
        if policy.borrow == "Never":
            yield Barrier("would-borrow", allowed)
        elif safe:
            is_by_threshold = any(each.priority < demand.priority for each in safe)
            yield Barrier("threshold" if is_by_threshold else "borrower-priority", safe)


def _on_another_flavor(snapshot: Snapshot, decision: Decision) -> tuple[str, Decision] | None:
    chosen = {flavor for flavor, _ in decision.claim.request}
    for asked in each_flavor(decision.asked):
        other = decide_among(snapshot, decision.claim.demand, asked)
        if other.search.targets and (new := [flavor for flavor, _ in other.claim.request if flavor not in chosen]):
            return new[0], other
    return None


def remedies(
    snapshot: Snapshot, decision: Decision, would_start: Callable[[Demand], Decision | None]
) -> Iterator[Remedy]:
    """Each is offered only if the decision, run again with that change, starts the workload."""
    demand = decision.claim.demand
    if other := _on_another_flavor(snapshot, decision):
        yield Remedy("select-flavor", setting=other[0], preempts=True)
    yield from _smaller(snapshot, decision, would_start)
    if decide(snapshot, demand._replace(priority=HIGHEST_PRIORITY)).succeeds:
        yield Remedy("raise-priority", preempts=True)
    policy = demand.policy
    reclaim = "LowerPriority" if policy.reclaim == "Never" else policy.reclaim
    with_reclaim = " and reclaimWithinCohort: LowerPriority" if policy.reclaim == "Never" else ""
    changes = {
        "withinClusterQueue: LowerPriority": replace(policy, within_queue="LowerPriority"),
        "reclaimWithinCohort: LowerPriority": replace(policy, reclaim=reclaim),
        "a higher maxPriorityThreshold": replace(policy, threshold=None),
        "borrowWithinCohort: LowerPriority" + with_reclaim: replace(policy, borrow="LowerPriority", reclaim=reclaim),
        "reclaimWithinCohort: Any": replace(policy, reclaim="Any"),
    }
    for setting, changed in changes.items():
        invites_loops = snapshot.behaviour.fair_sharing and changed.borrow != policy.borrow
        if changed != policy and not invites_loops and decide(snapshot, demand._replace(policy=changed)).succeeds:
            yield Remedy("policy", setting=setting, preempts=True)
            return


def _smaller(
    snapshot: Snapshot, decision: Decision, would_start: Callable[[Demand], Decision | None]
) -> Iterator[Remedy]:
    """The larger of two sizes that work: what is free, and the queue's nominal quota."""
    demand, request = decision.claim.demand, decision.claim.request
    queue, contested = demand.queue, decision.claim.contested
    free = {key: snapshot.ledger.available(queue, key) for key in contested}
    for limits in ({key: max(free[key], queue.quota(key).nominal) for key in contested}, free):
        size = {key[1]: limit for key, limit in limits.items() if limit < request[key]}
        if size and all(size.values()) and (trial := would_start(_capped(demand, size))):
            yield Remedy("smaller", size, preempts=trial.mode != Mode.FIT)
            return


def _capped(demand: Demand, size: Amounts) -> Demand:
    totals = {name: sum(part.totals.get(name, 0) for part in demand.parts) for name in size}

    def scaled(amounts: Amounts) -> Amounts:
        return {name: each * size[name] // totals[name] if totals.get(name) else each for name, each in amounts.items()}

    return demand._replace(parts=tuple(part._replace(totals=scaled(part.totals)) for part in demand.parts))
