"""Which changes would let a waiting workload start."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ....events.facts.values import Amounts
from ..scheduling.decision import Decision, decide
from ..scheduling.flavors import Mode
from ..snapshot import Snapshot
from ..workloads import HIGHEST_PRIORITY, Demand
from .barriers import on_another_flavor

RemedyKind = Literal["smaller", "raise-priority", "select-flavor", "policy"]


class Remedy(NamedTuple):
    kind: RemedyKind
    size: Amounts | None = None
    setting: str | None = None  # a flavor, or a field of the queue with its new value
    preempts: bool = False


def remedies(
    snapshot: Snapshot, decision: Decision, would_start: Callable[[Demand], Decision | None]
) -> Iterator[Remedy]:
    """Each is offered only if the decision, run again with that change, starts the workload."""
    demand = decision.assignment.demand
    if other := on_another_flavor(snapshot, decision):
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
    demand, request = decision.assignment.demand, decision.assignment.request
    queue, contested = demand.queue, decision.assignment.contested
    free = {key: snapshot.ledger.available(queue, key) for key in contested}
    for limits in ({key: max(free[key], queue.quota(key).nominal) for key in contested}, free):
        size = {key[1]: limit for key, limit in limits.items() if limit < request[key]}
        if size and all(size.values()) and (trial := would_start(_capped(demand, size))):
            yield Remedy("smaller", size, preempts=trial.mode != Mode.FIT)
            return


def _capped(demand: Demand, size: Amounts) -> Demand:
    totals = {name: sum(part.totals.get(name, 0) for part in demand.pod_sets) for name in size}

    def scaled(amounts: Amounts) -> Amounts:
        return {name: each * size[name] // totals[name] if totals.get(name) else each for name, each in amounts.items()}

    return demand._replace(pod_sets=tuple(part._replace(totals=scaled(part.totals)) for part in demand.pod_sets))
