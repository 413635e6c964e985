"""Kueue's decision about the head of one queue: its flavors, and its victims if it needs any."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from ...terms import FlavorResource
from ..preemption.search import search
from ..preemption.targets import SearchResult
from ..snapshot import Snapshot
from ..topology.placement import Misfit
from ..topology.pods import Places
from ..workloads import Demand, FlavorAssignment
from .flavors import Mode, assign_flavors
from .requests import GroupRequests, group_requests, resumed_at_later_flavors

_MOST_TRIES = 16  # Requests that take turns to have flavors left can go round for ever.


class Decision(NamedTuple):
    """What Kueue works out for one head, as its `entry` in pkg/scheduler/scheduler.go."""

    requests: GroupRequests  # what it asked for, with the flavors that it could choose from
    assignment: FlavorAssignment
    mode: Mode
    height: int  # of the cohort that it borrows from, or 0 if it need not borrow
    search: SearchResult
    short: tuple[FlavorResource, ...]  # what it lacks quota for
    misfit: Misfit | None  # It has the quota, and no place.
    untried: GroupRequests = ()  # what a retry may choose from, if some flavors were not looked at
    reduced_from: Demand | None = None  # the whole workload, if this decision admits only some of its pods

    @property
    def whole(self) -> Demand:
        return self.reduced_from or self.assignment.demand

    @property
    def succeeds(self) -> bool:
        """Whether the workload gets its quota, at once or when its victims have left."""
        return self.mode == Mode.FIT or bool(self.search.targets)

    def reasons(self) -> dict[str, str]:
        """Why it preempts each of its victims, by UID. For whoever would ask `reason_for` about many."""
        return {holding.uid: reason for holding, reason in self.search.targets}

    def reason_for(self, uid: str) -> str | None:
        """Why this decision preempts the given workload, or None if it does not."""
        return next((target.reason for target in self.search.targets if target.holding.uid == uid), None)


def decide(snapshot: Snapshot, demand: Demand) -> Decision:
    """Fewer pods are tried only if the whole workload can neither fit nor preempt.

    Mirrors `getInitialAssignments` in pkg/scheduler/scheduler.go.
    """
    return _whole_or_partial(snapshot, demand, group_requests(snapshot, demand))


def decide_among(snapshot: Snapshot, demand: Demand, requests: GroupRequests) -> Decision:
    """Decides with only the flavors that these requests list."""
    assignment, mode, height, short, misfit, untried = assign_flavors(snapshot, demand, requests)
    needs_victims = Mode.NO_FIT < mode < Mode.FIT
    result = search(snapshot, assignment) if needs_victims else SearchResult()
    return Decision(requests, assignment, mode, height, result, short, misfit, untried)


def retries(snapshot: Snapshot, first: Decision) -> Iterator[Decision]:
    """The decisions that a later cycle could come to on the same snapshot.

    A retry resumes after the flavor that was tried last. Kueue keeps that place in memory alone, so any is possible.
    See `NextFlavorToTryForPodSetResource` in pkg/workload/workload.go.
    """
    for requests in resumed_at_later_flavors(group_requests(snapshot, first.whole)):
        yield _whole_or_partial(snapshot, first.whole, requests)


def decide_in_the_end(snapshot: Snapshot, demand: Demand, requests: GroupRequests | None = None) -> Decision:
    """A head that fails with flavors left to try, as when its pods have no place, is tried again at once on those.

    See `PendingFlavors` in pkg/workload/workload.go. `requests` saves working them out, or narrows the flavors.
    """
    first = _whole_or_partial(snapshot, demand, requests or group_requests(snapshot, demand))
    if first.succeeds or not (first.untried or first.assignment.to_place):
        return first
    later = retries(snapshot, first) if first.assignment.to_place else _next_tries(snapshot, first)
    return next((retry for retry in later if retry.succeeds), first)


def _next_tries(snapshot: Snapshot, decision: Decision) -> Iterator[Decision]:
    """Each try moves all requests on, and one with no flavor left begins anew. So some choices never come up."""
    afresh = group_requests(snapshot, decision.whole)
    for _ in range(_MOST_TRIES):
        if not decision.untried:
            return
        progress = zip(decision.requests, decision.untried, afresh, strict=True)
        requests = tuple(anew if left.flavors == tried.flavors else left for tried, left, anew in progress)
        yield (decision := _whole_or_partial(snapshot, decision.whole, requests))


def places_for(snapshot: Snapshot, decision: Decision) -> Places:
    """Where the pods go: now, or once the victims have left. If it found no victims, where they would go if alone.

    Mirrors `updateAssignmentForTAS` in pkg/scheduler/scheduler.go.
    """
    to_place = decision.assignment.to_place
    if not to_place or decision.mode == Mode.NO_FIT:
        return ()
    room = (snapshot.room if decision.succeeds else snapshot.room.emptied()).copy(to_place)
    for target in decision.search.targets:
        room.remove(target.holding.places)
    return room.places(to_place)


def smallest(snapshot: Snapshot, demand: Demand) -> Demand:
    """The demand with the fewest pods that it may start with."""
    if not snapshot.behaviour.partial_admission or not any(pod_set.spare_pods for pod_set in demand.pod_sets):
        return demand
    pod_sets = tuple(pod_set.scaled_to(pod_set.pods - pod_set.spare_pods) for pod_set in demand.pod_sets)
    return demand._replace(pod_sets=pod_sets)


def _whole_or_partial(snapshot: Snapshot, demand: Demand, requests: GroupRequests) -> Decision:
    whole = decide_among(snapshot, demand, requests)
    if whole.succeeds or not snapshot.behaviour.partial_admission:
        return whole
    return _with_fewer_pods(snapshot, demand, requests) or whole


def _with_fewer_pods(snapshot: Snapshot, demand: Demand, requests: GroupRequests) -> Decision | None:
    """Finds the fewest pods to drop by bisection, among the flavors that the requests list.

    Mirrors `Search` in pkg/scheduler/flavorassigner/podset_reducer.go.
    """
    spare_pods = sum(pod_set.spare_pods for pod_set in demand.pod_sets)
    if not spare_pods:
        return None
    flavors = {(request.pod_sets[0].name, *request.amounts): request.flavors for request in requests}

    def decide_without(dropped: int) -> Decision:
        smaller = _with_pods_dropped(demand, dropped)
        on_the_same_flavors = tuple(
            request._replace(flavors=flavors.get((request.pod_sets[0].name, *request.amounts), request.flavors))
            for request in group_requests(snapshot, smaller)
        )
        return decide_among(snapshot, smaller, on_the_same_flavors)._replace(reduced_from=demand)

    fewest_dropped = bisect_left(range(spare_pods + 1), True, key=lambda dropped: decide_without(dropped).succeeds)
    return decide_without(fewest_dropped) if fewest_dropped <= spare_pods else None


def _with_pods_dropped(demand: Demand, dropped: int) -> Demand:
    """Each pod set gives up the same part of what it can spare."""
    spare_pods = sum(pod_set.spare_pods for pod_set in demand.pod_sets)
    pod_sets = tuple(
        pod_set.scaled_to(pod_set.pods - pod_set.spare_pods * dropped // spare_pods) for pod_set in demand.pod_sets
    )
    return demand._replace(pod_sets=pod_sets)
