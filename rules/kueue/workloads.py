"""What a workload holds, and what it asks for. Kueue has both in `Info`, in pkg/workload/workload.go."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from msgspec.structs import replace

from ...events.facts.configuration import QueueReported
from ...events.facts.kueue.queues import KueueOptions, Policy
from ...events.facts.kueue.state import WorkloadState
from ...events.facts.kueue.workloads import PodSet, PodSetAssignment, Resized
from ...events.facts.values import Amounts
from ...events.quantity import round_up
from ..terms import FlavorResource, Use
from .quota.tree import ResourceNode
from .topology.domains import HOSTNAME
from .topology.pods import Place, Places, PodsToPlace
from .versions import Behaviour

HIGHEST_PRIORITY = 2**31 - 1


class RecordedHolding(NamedTuple):
    """A workload that counts against a queue's quota, as it was recorded. `snapshot_of` makes a `Holding` of it."""

    uid: str
    queue: str
    priority: int
    boost: int
    use: Use
    reserved_at: float
    created: int
    evicted: bool
    local_queue: tuple[str, str] = "", ""  # its namespace and name
    places: Places = ()


class Holding(NamedTuple):
    """A workload that counts against a queue's quota, as one version of Kueue sees it."""

    uid: str
    queue: ResourceNode
    priority: int  # with its boost, if this version counts that
    use: Use
    reserved_at: float = 0
    created: int = 0
    evicted: bool = False  # It has been evicted, but has not released its quota yet.
    local_queue: tuple[str, str] = "", ""
    places: Places = ()  # on the nodes, under topology-aware scheduling


class PodSetRequest(NamedTuple):
    """What all the pods of one pod set ask for together, as Kueue's `PodSetResources`."""

    pod_set: PodSet
    pods: int  # without those that have finished
    totals: Amounts
    held_flavors: Mapping[str, str] = {}  # by resource. A job that grows has to stay on these.

    @property
    def spare_pods(self) -> int:
        """How many pods a partial admission may leave out."""
        min_count = self.pod_set.min_count
        return 0 if min_count is None else max(0, self.pods - min_count)

    def scaled_to(self, pods: int) -> "PodSetRequest":
        """Divides before it multiplies, as `ScaledTo` does."""
        totals = {resource: total // (self.pods or 1) * pods for resource, total in self.totals.items()}
        return self._replace(pods=pods, totals=totals)


class Demand(NamedTuple):
    """A workload that asks a queue for quota."""

    uid: str
    queue: ResourceNode
    policy: Policy  # It is the queue's, unless we are trying out another.
    priority: int
    queued_at: float  # See `queue_time`.
    pod_sets: tuple[PodSetRequest, ...]
    allowed_flavors: tuple[str, ...] = ()  # If there are none, all are allowed.
    local_queue: tuple[str, str] = "", ""
    recent_usage: float = 0  # of its LocalQueue, under admission fair sharing
    replaces: str | None = None  # the UID of the running slice of an elastic job. `pod_sets` is then the growth alone.


class RunningSlice(NamedTuple):
    """What an elastic job holds while it waits to grow."""

    uid: str
    pod_sets: tuple[PodSetAssignment, ...]


class FlavorAssignment(NamedTuple):
    """A demand with its flavors chosen, which is what a search for victims starts from."""

    demand: Demand
    request: Use
    contested: tuple[FlavorResource, ...]  # what does not fit as things stand: Kueue's `frsNeedPreemption`
    to_place: tuple[PodsToPlace, ...] = ()


def counts_against_quota(state: WorkloadState) -> bool:
    """An evicted workload holds its quota until its job has stopped. Mirrors `HasActiveQuotaReservation`."""
    if state.reservation is None or not state.activation.active or state.finished or state.deleted:
        return False
    return "variant-parent" not in state.terms.features  # Under concurrent admission, its variants hold the quota.


def use_of(state: WorkloadState) -> Use:
    use: Use = {}
    for assignment in held_pod_sets(state):
        for resource, flavor in assignment.flavors.items():
            use[flavor, resource] = use.get((flavor, resource), 0) + assignment.usage.get(resource, 0)
    return use


def held_pod_sets(state: WorkloadState) -> Iterator[PodSetAssignment]:
    """What the reservation holds, less the pods that have finished or were scaled away.

    Kueue does not rewrite the admission when that happens. Mirrors `totalRequestsFromAdmission`.
    """
    spec_counts = {pod_set.name: pod_set.count for pod_set in state.size.pod_sets}
    for assignment in state.reservation.assignments if state.reservation else ():
        spec_pods = spec_counts.get(assignment.name, assignment.count or 0)
        admitted_pods = spec_pods if assignment.count is None else assignment.count
        remaining_pods = max(0, spec_pods - state.reclaimed.counts.get(assignment.name, 0))
        usage = assignment.usage
        if remaining_pods < admitted_pods:
            usage = {resource: amount // admitted_pods * remaining_pods for resource, amount in usage.items()}
        yield PodSetAssignment(assignment.name, assignment.flavors, usage, min(admitted_pods, remaining_pods))


def places_of(state: WorkloadState) -> Places:
    """Pods that have finished give back their quota, but not their places. Mirrors `TASUsage`."""
    pod_sets = {pod_set.name: pod_set for pod_set in state.size.pod_sets}
    places: list[Place] = []
    for assignment in state.reservation.assignments if state.reservation else ():
        placed, pod_set = state.topology.pod_sets.get(assignment.name), pod_sets.get(assignment.name)
        if placed and pod_set:
            requests = as_placed(pod_set, assignment.count or pod_set.count, assignment.usage).requests
            # Any other flavor gives only what a transformation adds.
            flavor = next((assignment.flavors[name] for name in requests if name in assignment.flavors), None)
            flavor = flavor or min(assignment.flavors.values(), default="")
            by_hostname = placed.levels[-1:] == (HOSTNAME,)  # Early versions also wrote the levels above it.
            leaves = tuple(
                (domain.values[-1:] if by_hostname else domain.values, domain.count) for domain in placed.domains
            )
            places.append(Place(pod_set.name, flavor, by_hostname, requests, leaves))
    return tuple(places)


def as_placed(pod_set: PodSet, pods: int, totals: Amounts) -> PodSet:
    """A pod takes from its node what its spec asks for, even if that is charged to no quota or as something else.

    The defaults of a LimitRange count too, and show only in Kueue's `totals`.
    """
    defaults = {resource: totals[resource] // pods for resource in ("cpu", "memory") if pods and resource in totals}
    return replace(pod_set, count=pods, requests=defaults | pod_set.requests)


def reported_use(report: QueueReported) -> Use:
    """The use that Kueue itself wrote into a queue's `status.flavorsReservation`."""
    return {
        (flavor, resource): amount
        for flavor, amounts in report.reserved.items()
        for resource, amount in amounts.items()
    }


def demand_of(
    uid: str, state: WorkloadState, queue: ResourceNode, behaviour: Behaviour, options: KueueOptions
) -> Demand:
    boost = state.priority.boost if behaviour.priority_boost else 0
    return Demand(
        uid=uid,
        queue=queue,
        policy=queue.policy,
        priority=state.priority.priority + boost,
        queued_at=queue_time(state.identity.created, _current_eviction(state), behaviour),
        pod_sets=pod_set_requests(state.size, state.reclaimed.counts, state.computed.totals, options),
        allowed_flavors=state.terms.allowed_flavors,
        local_queue=(state.identity.namespace, state.terms.local_queue),
    )


def as_growth(demand: Demand, running: RunningSlice | None) -> Demand:
    """An elastic job grows by a new Workload, which is charged only for what it adds to the `running` one.

    Mirrors the use of `replaceWorkloadSlice` in pkg/scheduler/flavorassigner/flavorassigner.go.
    """
    if running is None:
        return demand
    by_name = {assignment.name: assignment for assignment in running.pod_sets}

    def growth(request: PodSetRequest) -> PodSetRequest:
        held = by_name.get(request.pod_set.name)
        if held is None:
            return request
        totals = {resource: total - held.usage.get(resource, 0) for resource, total in request.totals.items()}
        return PodSetRequest(request.pod_set, request.pods - (held.count or 0), totals, held.flavors)

    return demand._replace(pod_sets=tuple(map(growth, demand.pod_sets)), replaces=running.uid)


def queue_time(created: float, eviction: tuple[str, int] | None, behaviour: Behaviour) -> float:
    """The time by which a workload takes its place among those of equal priority. Mirrors `GetQueueOrderTimestamp`.

    A preempted workload keeps its place by age. One that failed to start goes to the back, so that it does not block
    the others again. `eviction` is the most exact reason of its eviction, and the time.
    """
    match eviction:
        case ("PodsReadyTimeout", evicted_at) if not behaviour.requeue_by_creation:
            return evicted_at
        case ("AdmissionCheck", evicted_at):
            return evicted_at
        case ("InCohortReclaimWhileBorrowing", evicted_at) if not behaviour.priority_across_queues:
            return evicted_at + 0.001  # By age alone it would get back in ahead of its preemptor.
        case _:
            return created


def _current_eviction(state: WorkloadState) -> tuple[str, int] | None:
    eviction = state.eviction
    if not state.evicted or eviction is None:
        return None
    preemption_reason = eviction.preemption.reason if eviction.preemption else None
    return preemption_reason or eviction.reason, eviction.at


def pod_set_requests(
    size: Resized, reclaimed: dict[str, int], computed: dict[str, Amounts], options: KueueOptions
) -> tuple[PodSetRequest, ...]:
    """What each pod set asks for, less its `reclaimed` pods. Mirrors `totalRequestsFromPodSets`.

    `computed` is Kueue's own `status.resourceRequests`. It is preferred, since it includes what the spec does not
    show, such as a LimitRange's defaults. But Kueue writes it only after a failed attempt.
    """
    requests: list[PodSetRequest] = []
    for pod_set in size.pod_sets:
        pods = max(0, pod_set.count - reclaimed.get(pod_set.name, 0))
        totals = computed.get(pod_set.name)
        if totals is None:
            per_pod = _transformed(pod_set.requests, options)
            totals = {resource: amount * pods for resource, amount in per_pod.items()}
        requests.append(PodSetRequest(pod_set, pods, totals))
    return tuple(requests)


def _transformed(requests: Amounts, options: KueueOptions) -> Amounts:
    """What one pod is charged for. Mirrors `dropExcludedResources` and `applyResourceTransformations`."""
    excluded = options.excluded_prefixes
    charged = {resource: amount for resource, amount in requests.items() if not resource.startswith(excluded)}
    # A factor applies to whole units, and CPU is kept in millicores.
    units = {resource: Fraction(amount, 1000 if resource == "cpu" else 1) for resource, amount in charged.items()}
    for transformation in options.transformations:
        if transformation.input not in units:
            continue
        if transformation.replace:
            charged[transformation.input] -= requests[transformation.input]
        input_units = units[transformation.input] * units.get(transformation.multiply_by or "", 1)
        for output, factor in transformation.outputs.items():
            charged[output] = charged.get(output, 0) + round_up(output, input_units * Fraction(factor))
    # A resource that was replaced goes, but one that the pod requests none of stays.
    return {resource: amount for resource, amount in charged.items() if amount or not requests.get(resource)}
