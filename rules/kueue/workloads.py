"""What a workload holds, and what it asks for."""

from fractions import Fraction
from typing import NamedTuple

from ...events.facts.configuration import QueueReported
from ...events.facts.kueue.queues import KueueOptions, Policy
from ...events.facts.kueue.state import WorkloadState
from ...events.facts.kueue.workloads import PodSet, Resized
from ...events.facts.values import Amounts
from ...events.quantity import round_up
from ..terms import FlavorResource, Use
from .quota.tree import ResourceNode
from .versions import Behaviour

HIGHEST_PRIORITY = 2**31 - 1


class RecordedHolding(NamedTuple):
    """A workload that counts against a queue's quota, as recorded."""

    uid: str
    queue: str
    priority: int
    boost: int
    use: Use
    reserved_at: int
    created: int
    evicted: bool


class Holding(NamedTuple):
    """The same, as one version of Kueue sees it."""

    uid: str
    queue: ResourceNode
    priority: int
    use: Use
    reserved_at: int = 0
    created: int = 0
    evicted: bool = False


class PodSetRequest(NamedTuple):
    pod_set: PodSet
    pods: int
    totals: Amounts


class Demand(NamedTuple):
    """A workload that asks a queue for quota. It carries the queue's policy, so that another can be tried."""

    uid: str
    queue: ResourceNode
    policy: Policy
    priority: int
    queued_at: float
    pod_sets: tuple[PodSetRequest, ...]
    allowed_flavors: tuple[str, ...] = ()


def counts_against_quota(state: WorkloadState) -> bool:
    """An eviction alone frees nothing."""
    return (
        state.reservation is not None
        and state.activation.active
        and not (state.finished or state.deleted or "variant-parent" in state.terms.features)
    )


def use_of(state: WorkloadState) -> Use:
    """What the reservation holds, less the pods that have finished or were scaled away."""
    use: Use = {}
    counts = {pod_set.name: pod_set.count for pod_set in state.size.pod_sets}
    for each in state.reservation.assignments if state.reservation else ():
        wanted = counts.get(each.name, each.count or 0)
        assigned = wanted if each.count is None else each.count
        left = max(0, wanted - state.reclaimed.counts.get(each.name, 0))
        for resource, flavor in each.flavors.items():
            amount = each.usage.get(resource, 0)
            amount = amount // assigned * left if left < assigned else amount
            use[flavor, resource] = use.get((flavor, resource), 0) + amount
    return use


def reported_use(report: QueueReported) -> Use:
    return {(flavor, name): amount for flavor, amounts in report.reserved.items() for name, amount in amounts.items()}


def queue_time(created: float, eviction: tuple[str, int] | None, behaviour: Behaviour) -> float:
    """A preempted workload keeps its place by age. `eviction` is the most exact reason, and the time."""
    match eviction:
        case ("PodsReadyTimeout", at) if not behaviour.requeue_by_creation:
            return at
        case ("AdmissionCheck", at):
            return at
        case ("InCohortReclaimWhileBorrowing", at) if not behaviour.priority_across_queues:
            return at + 0.001
        case _:
            return created


def standing_eviction(state: WorkloadState) -> tuple[str, int] | None:
    if not state.evicted or (eviction := state.eviction) is None:
        return None
    return (eviction.preemption and eviction.preemption.reason) or eviction.reason, eviction.at


def demand_of(
    uid: str, state: WorkloadState, queue: ResourceNode, behaviour: Behaviour, options: KueueOptions
) -> Demand:
    return Demand(
        uid,
        queue,
        queue.policy,
        state.priority.priority + (state.priority.boost if behaviour.priority_boost else 0),
        queue_time(state.identity.created, standing_eviction(state), behaviour),
        pod_set_requests(state.size, state.reclaimed.counts, state.computed.totals, options),
        state.terms.allowed_flavors,
    )


def pod_set_requests(
    size: Resized, reclaimed: dict[str, int], computed: dict[str, Amounts], options: KueueOptions
) -> tuple[PodSetRequest, ...]:
    pod_sets: list[PodSetRequest] = []
    for pod_set in size.pod_sets:
        count = max(0, pod_set.count - reclaimed.get(pod_set.name, 0))
        totals = computed.get(pod_set.name)
        if totals is None:
            totals = {name: amount * count for name, amount in _transformed(pod_set.requests, options).items()}
        pod_sets.append(PodSetRequest(pod_set, count, totals))
    return tuple(pod_sets)


def _transformed(requests: Amounts, options: KueueOptions) -> Amounts:
    kept = {name: amount for name, amount in requests.items() if not name.startswith(options.excluded_prefixes)}
    exact = {name: Fraction(amount, 1000 if name == "cpu" else 1) for name, amount in kept.items()}
    for rule in (rule for rule in options.transformations if rule.input in exact):
        if rule.replace:
            kept[rule.input] -= requests[rule.input]
        source = exact[rule.input] * exact.get(rule.multiply_by or "", 1)
        for name, factor in rule.outputs.items():
            kept[name] = kept.get(name, 0) + round_up(name, source * Fraction(factor))
    return {name: amount for name, amount in kept.items() if amount or not requests.get(name)}


class FlavorAssignment(NamedTuple):
    """A demand with its flavors chosen. The contested resources are those that do not fit as things stand."""

    demand: Demand
    request: Use
    contested: tuple[FlavorResource, ...]
