"""Chooses a flavor for each pod set and resource group.

Kueue has this in pkg/scheduler/flavorassigner/flavorassigner.go.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from ....events.facts.kueue.queues import Policy
from ...terms import FlavorResource, Use
from ..preemption.search import search
from ..snapshot import Snapshot
from ..topology.placement import Misfit
from ..versions import Behaviour
from ..workloads import Demand, FlavorAssignment
from .places import pods_to_place
from .requests import GroupRequest, GroupRequests, uncovered


class Mode(IntEnum):
    """How well a request fits, from worst to best, as Kueue's `preemptionMode`.

    The three in the middle all mean that Kueue will look for victims. They differ only for ranking flavors.
    """

    NO_FIT = 0
    NO_VICTIMS = 1  # Preemption is allowed, but would not make room.
    PREEMPT = 2
    RECLAIM = 3  # Victims from other queues suffice.
    FIT = 4


class Rating(NamedTuple):
    """How well a flavor would serve, as Kueue's `granularMode`."""

    mode: Mode
    height: int  # of the cohort that it would borrow from, or 0 if it need not borrow


class RatedAssignment(NamedTuple):
    """The chosen flavors, with the worst mode and the greatest height among all their resources."""

    assignment: FlavorAssignment
    mode: Mode
    height: int
    short: tuple[FlavorResource, ...]  # what it lacks quota for
    misfit: Misfit | None = None  # It has the quota, and no place.
    untried: GroupRequests = ()  # what a retry may choose from, if some flavors were not looked at


_Ratings = dict[FlavorResource, Rating]


def assign_flavors(snapshot: Snapshot, demand: Demand, requests: GroupRequests) -> RatedAssignment:
    """Each request chooses in turn, on top of what the earlier ones took. Mirrors `assignFlavors`."""
    assigned: Use = {}
    contested: list[FlavorResource] = []
    mode = Mode.NO_FIT if uncovered(snapshot, demand) else Mode.FIT
    height = 0
    chosen: list[tuple[GroupRequest, str]] = []
    untried: GroupRequests = ()
    for index, request in enumerate(requests):
        if not request.flavors:
            mode = Mode.NO_FIT
            continue
        ratings, later_flavors = _choose_flavor(snapshot, demand, request, assigned)
        chosen.append((request, next(flavor for flavor, _ in ratings)))
        if later_flavors:
            untried = untried or requests
            untried = (*untried[:index], request._replace(flavors=later_flavors), *untried[index + 1 :])
        for key, rating in ratings.items():
            _, resource = key
            assigned[key] = assigned.get(key, 0) + request.amounts[resource]
            mode = min(mode, rating.mode)
            height = max(height, rating.height)
            if rating.mode < Mode.FIT and key not in contested:
                contested.append(key)
    to_place = pods_to_place(snapshot, demand, chosen)
    assignment = FlavorAssignment(demand, assigned, tuple(contested), to_place)
    rated = RatedAssignment(assignment, mode, height, assignment.contested, untried=untried)
    return _with_placement(snapshot, rated, chosen) if to_place and mode != Mode.NO_FIT else rated


def _with_placement(
    snapshot: Snapshot, rated: RatedAssignment, chosen: list[tuple[GroupRequest, str]]
) -> RatedAssignment:
    """Flavors are chosen by quota, and the pods are placed afterwards. Mirrors the end of `assignFlavors`.

    Pods without a place may preempt although quota is free. Any resource of theirs then makes a workload a candidate.
    """
    assignment = rated.assignment
    misfit = snapshot.room.misfit(assignment.to_place) if rated.mode == Mode.FIT else None
    if rated.mode == Mode.FIT and misfit is None:
        return rated
    is_hopeless = snapshot.room.emptied().misfit(assignment.to_place) is not None
    failed = [misfit.pods] if misfit else []
    contesting = {
        pods.workers.name for pods in (assignment.to_place if snapshot.behaviour.contests_all_placed else failed)
    }
    theirs = (
        (flavor, resource)
        for request, flavor in chosen
        if any(pod_set.name in contesting for pod_set in request.pod_sets)
        for resource in request.amounts
    )
    return rated._replace(
        assignment=assignment._replace(contested=tuple(dict.fromkeys([*rated.short, *theirs]))),
        mode=Mode.NO_FIT if is_hopeless else min(rated.mode, Mode.PREEMPT),
        misfit=misfit,
    )


def _choose_flavor(
    snapshot: Snapshot, demand: Demand, request: GroupRequest, assigned: Use
) -> tuple[_Ratings, tuple[str, ...]]:
    """The ratings of the first flavor that is good enough, or else of the best, and the flavors that were not tried.

    Mirrors `findFlavorForPodSets`.
    """
    behaviour = snapshot.behaviour
    preference = _preference(behaviour, demand.policy)
    tried: dict[Rating, _Ratings] = {}
    for count, flavor in enumerate(request.flavors, 1):
        ratings = _rate_flavor(snapshot, demand, request, flavor, assigned)
        overall = min(ratings.values(), key=preference)  # A flavor is as good as its worst resource.
        if not behaviour.hierarchical:
            overall = Rating(overall.mode, max(rating.height for rating in ratings.values()))
        if _is_good_enough(demand, overall) if behaviour.flavor_fungibility else overall.mode == Mode.FIT:
            return ratings, request.flavors[count:] if behaviour.flavor_fungibility else ()
        tried.setdefault(overall, ratings)  # Of two equal flavors, the earlier wins.
    return tried[max(tried, key=preference)], ()


def _preference(behaviour: Behaviour, policy: Policy) -> Callable[[Rating], tuple[int, ...]]:
    """A sort key by which higher is better. Mirrors `isPreferred`."""
    if not (behaviour.hierarchical and behaviour.flavor_fungibility):
        return lambda rating: (rating.mode,)
    if policy.preference:
        avoids_borrowing = (policy.preference == "PreemptionOverBorrowing") != behaviour.swapped_preference
    else:
        avoids_borrowing = behaviour.implicit_preference and policy.when_can_borrow == "TryNextFlavor"
    if not avoids_borrowing:
        return lambda rating: (rating.mode, -rating.height)
    hopeless = Mode.NO_VICTIMS if behaviour.victimless_flavors_last else Mode.NO_FIT
    return lambda rating: (rating.mode > Mode.NO_FIT, rating.mode > hopeless, -rating.height, rating.mode)


def _is_good_enough(demand: Demand, rating: Rating) -> bool:
    """Whether `flavorFungibility` ends the search at this flavor. The opposite of `shouldTryNextFlavor`."""
    if rating.mode <= Mode.NO_VICTIMS:
        return False
    if rating.mode < Mode.FIT and demand.policy.when_can_preempt == "TryNextFlavor":
        return False
    return rating.height == 0 or demand.policy.when_can_borrow != "TryNextFlavor"


def _rate_flavor(snapshot: Snapshot, demand: Demand, request: GroupRequest, flavor: str, assigned: Use) -> _Ratings:
    wanted = request.on_top_of(assigned, flavor)
    ratings = {key: _rate_resource(snapshot, demand, key, amount) for key, amount in wanted.items()}
    # A simulated preemption is costly, and only matters if this flavor could work and has others to compete with.
    if len(request.flavors) > 1 and min(ratings.values()).mode == Mode.PREEMPT:
        for key, amount in wanted.items():
            if ratings[key].mode == Mode.PREEMPT:
                ratings[key] = _simulate_preemption(snapshot, demand, key, amount, ratings[key])
    return ratings


def _rate_resource(snapshot: Snapshot, demand: Demand, key: FlavorResource, amount: int) -> Rating:
    """Mirrors `fitsResourceQuota`."""
    queue = demand.queue
    if amount > queue.potential.get(key, 0):
        return Rating(Mode.NO_FIT, 0)
    height = snapshot.ledger.borrow_height(queue, key, amount)
    if amount <= snapshot.ledger.available(queue, key):
        return Rating(Mode.FIT, height)
    return Rating(Mode.PREEMPT if _may_preempt(snapshot, demand, key, amount) else Mode.NO_FIT, height)


def _may_preempt(snapshot: Snapshot, demand: Demand, key: FlavorResource, amount: int) -> bool:
    """Whether Kueue looks for victims at all, for an amount that does not fit.

    A request above the nominal quota will borrow whoever is evicted, so it needs leave to preempt while borrowing.
    """
    queue, policy, behaviour = demand.queue, demand.policy, snapshot.behaviour
    if amount <= queue.quota(key).nominal:
        return True
    # Mirrors `canPreemptWhileBorrowing`.
    if policy.borrow != "Never" or (behaviour.fair_sharing and policy.reclaim != "Never"):
        return True
    # A cohort below the root may have lent out the quota that would cover it.
    return behaviour.hierarchical and snapshot.ledger.lender(queue, key, amount) not in (None, queue.root)


def _simulate_preemption(
    snapshot: Snapshot, demand: Demand, key: FlavorResource, amount: int, rating: Rating
) -> Rating:
    """Refines a rating by searching for victims for this one resource.

    Mirrors `SimulatePreemption` in pkg/scheduler/preemption/preemption_oracle.go,
    and for older versions `IsReclaimPossible` in pkg/scheduler/preemption/preemption_oracle.go of v0.10.1.
    """
    targets = search(snapshot, FlavorAssignment(demand, {key: amount}, contested=(key,))).targets
    hits_own_queue = any(target.holding.queue is demand.queue for target in targets)
    if not snapshot.behaviour.simulates_preemption:
        return rating if rating.height or hits_own_queue else Rating(Mode.RECLAIM, 0)
    if not targets:
        return Rating(Mode.NO_VICTIMS, rating.height)
    ledger = snapshot.ledger.copy()
    for holding, _ in targets:
        ledger.remove(holding.queue, holding.use)
    height_afterwards = ledger.borrow_height(demand.queue, key, amount)
    return Rating(Mode.PREEMPT if hits_own_queue else Mode.RECLAIM, height_afterwards)
