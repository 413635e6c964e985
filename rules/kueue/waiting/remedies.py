"""Which changes would let a waiting workload start. Each is offered only if the decision, run again, starts it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ....events.facts.kueue.queues import Policy
from ....events.facts.values import Amounts
from ..scheduling.decision import Decision, decide
from ..scheduling.flavors import Mode
from ..snapshot import Snapshot
from ..workloads import HIGHEST_PRIORITY, Demand
from .barriers import on_another_flavor
from .diagnosis import Shortfall
from .never import emptied

RemedyKind = Literal[
    "smaller",
    "within-capacity",
    "raise-priority",
    "select-flavor",
    "policy",
    "wider-level",
    "prefer-level",
    "no-slices",
    "fewer-pods",
]
WouldStart = Callable[[Demand], Decision | None]


class Remedy(NamedTuple):
    kind: RemedyKind
    size: Amounts | None = None
    setting: str | None = None  # a flavor, a topology level, or a field of the queue with its new value
    preempts: bool = False  # The workload would start by evicting others.
    pods: int | None = None  # that make up the `size`, if it is to be reached with fewer pods


def remedies(snapshot: Snapshot, decision: Decision, would_start: WouldStart) -> Iterator[Remedy]:
    """First what the workload's owner can change, and last what takes an administrator."""
    demand = decision.assignment.demand
    if alternative := on_another_flavor(snapshot, decision):
        flavor, _ = alternative
        yield Remedy("select-flavor", setting=flavor, preempts=True)
    if smaller := _smaller(snapshot, decision, would_start):
        yield smaller
    if decide(snapshot, demand._replace(priority=HIGHEST_PRIORITY)).succeeds:
        yield Remedy("raise-priority", preempts=True)
    for setting, policy in _wider_policies(demand.policy).items():
        if demand.queue.parent is None and policy.within_queue == demand.policy.within_queue:
            continue  # Without a cohort, no other setting can matter.
        invites_loops = snapshot.behaviour.fair_sharing and policy.borrow != demand.policy.borrow
        if policy != demand.policy and not invites_loops and decide(snapshot, demand._replace(policy=policy)).succeeds:
            yield Remedy("policy", setting=setting, preempts=True)
            break


def within_capacity(snapshot: Snapshot, demand: Demand, shortfalls: Sequence[Shortfall]) -> Remedy | None:
    """For a workload that is too large, the largest size that the queue can hold on some flavor."""
    empty = emptied(snapshot).by_quota_alone()
    by_flavor: dict[str, Amounts] = {}
    excesses = (shortfall for shortfall in shortfalls if shortfall.capacity is not None)
    nearest_first = sorted(excesses, key=lambda excess: excess.amount / (excess.requested or 1))
    for (flavor, resource), _, _, capacity in nearest_first:
        by_flavor.setdefault(flavor, {})[resource] = capacity or 0
    # Where it is too large in several resource groups, each resource has to shrink, to its nearest flavor.
    in_every_group = {resource: amount for size in reversed(by_flavor.values()) for resource, amount in size.items()}
    for size in (*by_flavor.values(), in_every_group):
        for smaller, remedy in _at_most(demand, size):
            if decide(empty, smaller).mode == Mode.FIT:
                return remedy._replace(kind="within-capacity")
    return None


def _wider_policies(policy: Policy) -> dict[str, Policy]:
    """The changes that let a queue preempt more, the mildest first."""
    with_reclaim = policy
    borrow_setting = "borrowWithinCohort: LowerPriority"
    if policy.reclaim == "Never":  # Kueue refuses `borrowWithinCohort` without `reclaimWithinCohort`.
        with_reclaim = replace(policy, reclaim="LowerPriority")
        borrow_setting += " and reclaimWithinCohort: LowerPriority"
    return {
        "withinClusterQueue: LowerPriority": replace(policy, within_queue="LowerPriority"),
        "reclaimWithinCohort: LowerPriority": with_reclaim,
        "a higher maxPriorityThreshold": replace(policy, threshold=None),
        borrow_setting: replace(with_reclaim, borrow="LowerPriority"),
        "reclaimWithinCohort: Any": replace(policy, reclaim="Any"),
    }


def _smaller(snapshot: Snapshot, decision: Decision, would_start: WouldStart) -> Remedy | None:
    """Tries two sizes, the larger first: the nominal quota, up to which it may preempt, and what is available."""
    demand, request, contested = decision.assignment.demand, decision.assignment.request, decision.short
    available = {key: snapshot.ledger.available(demand.queue, key) for key in contested}
    at_least_nominal = {key: max(available[key], demand.queue.quota(key).nominal) for key in contested}
    for limits in (at_least_nominal, available):
        size = {resource: limit for (flavor, resource), limit in limits.items() if limit < request[flavor, resource]}
        for smaller, remedy in _at_most(demand, size):
            if smaller_decision := would_start(smaller):
                return remedy._replace(preempts=smaller_decision.mode != Mode.FIT)
    return None


def _at_most(demand: Demand, size: Amounts) -> Iterator[tuple[Demand, Remedy]]:
    """The ways to be charged no more than `size`: with fewer pods, or else with smaller ones."""
    if not size or 0 in size.values():
        return
    only, *others = demand.pod_sets
    if not others and only.pods > 1 and all(only.totals.get(resource) for resource in size):
        pods = min(amount * only.pods // only.totals[resource] for resource, amount in size.items())
        if pods:
            fewer = only.scaled_to(pods)
            totals = {resource: fewer.totals[resource] for resource in size}
            yield demand._replace(pod_sets=(fewer,)), Remedy("smaller", totals, pods=pods)
    if not demand.replaces:  # The pods of an elastic job cannot change their size.
        yield _scaled_down(demand, size), Remedy("smaller", size)


def _scaled_down(demand: Demand, size: Amounts) -> Demand:
    """The demand with these totals for some of its resources. All its pod sets shrink in proportion."""
    totals = {resource: sum(pod_set.totals.get(resource, 0) for pod_set in demand.pod_sets) for resource in size}

    def scaled(amounts: Amounts) -> Amounts:
        return {
            resource: amount * size[resource] // totals[resource] if totals.get(resource) else amount
            for resource, amount in amounts.items()
        }

    pod_sets = tuple(pod_set._replace(totals=scaled(pod_set.totals)) for pod_set in demand.pod_sets)
    return demand._replace(pod_sets=pod_sets)
