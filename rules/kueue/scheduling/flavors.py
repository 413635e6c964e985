"""Chooses a flavor for each pod set and resource group."""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple

from ....events.facts.kueue.queues import ResourceGroup
from ....events.facts.values import Amounts
from ...terms import FlavorResource, Use
from ..preemption.search import search
from ..selectors import suits
from ..snapshot import Snapshot
from ..workloads import Demand, FlavorAssignment, PodSetRequest


class Mode(IntEnum):
    """From worst to best. The three in the middle all mean that Kueue will look for victims."""

    NO_FIT = 0
    NO_VICTIMS = 1
    PREEMPT = 2
    RECLAIM = 3  # Victims from other queues suffice.
    FIT = 4


class GroupRequest(NamedTuple):
    """One pod set's request from one resource group, and the flavors that suit it, in their order."""

    amounts: Amounts
    flavors: tuple[str, ...]


class Rating(NamedTuple):
    mode: Mode
    height: int  # of the cohort that it would borrow from; 0 for no borrowing


class RatedAssignment(NamedTuple):
    assignment: FlavorAssignment
    mode: Mode
    height: int


def uncovered(snapshot: Snapshot, demand: Demand) -> list[str]:
    """The resources that the queue has no quota for at all."""
    covered = {name for group in demand.queue.spec.groups for name in group.resources}
    wanted = {name for part in demand.pod_sets for name, amount in part.totals.items() if amount}
    return [] if snapshot.behaviour.ignore_undeclared else sorted(wanted - covered)


def group_requests(snapshot: Snapshot, demand: Demand) -> tuple[GroupRequest, ...]:
    found: list[GroupRequest] = []
    for part in demand.pod_sets:
        totals = part.totals | {"pods": part.pods}
        for group in demand.queue.spec.groups:
            if amounts := {name: totals[name] for name in group.resources if name in totals}:
                found.append(GroupRequest(amounts, tuple(_suitable(snapshot, demand, part, group))))
    return tuple(found)


def uses_topology(snapshot: Snapshot, demand: Demand) -> bool:
    flavors = (snapshot.setup.flavors.get(name) for ask in group_requests(snapshot, demand) for name in ask.flavors)
    return any(flavor and flavor.topology for flavor in flavors)


def place(snapshot: Snapshot, demand: Demand, asked: tuple[GroupRequest, ...]) -> RatedAssignment:
    request: Use = {}
    contested: dict[FlavorResource, None] = {}
    worst, height = Mode.NO_FIT if uncovered(snapshot, demand) else Mode.FIT, 0
    for ask in asked:
        if not ask.flavors:
            worst = Mode.NO_FIT
            continue
        flavor, ratings = _scan(snapshot, demand, ask, request)
        for name, rating in ratings.items():
            request[flavor, name] = request.get((flavor, name), 0) + ask.amounts[name]
            worst, height = min(worst, rating.mode), max(height, rating.height)
            if rating.mode < Mode.FIT:
                contested[flavor, name] = None
    return RatedAssignment(FlavorAssignment(demand, request, tuple(contested)), worst, height)


def may_preempt(snapshot: Snapshot, demand: Demand, key: FlavorResource, amount: int) -> bool:
    """Whether Kueue looks for victims at all for an amount that does not fit."""
    queue, policy, behaviour = demand.queue, demand.policy, snapshot.behaviour
    if amount <= queue.quota(key).nominal or policy.borrow != "Never":
        return True
    if behaviour.fair_sharing and policy.reclaim != "Never":
        return True
    return behaviour.hierarchical and snapshot.ledger.lender(queue, key, amount) not in (None, queue.root)


def _suitable(snapshot: Snapshot, demand: Demand, part: PodSetRequest, group: ResourceGroup) -> Iterator[str]:
    known = snapshot.setup.flavors
    group_keys = {key for each in group.flavors if each.name in known for key in known[each.name].labels}
    for name in (each.name for each in group.flavors):
        if demand.allowed_flavors and name not in demand.allowed_flavors:
            continue
        flavor = known.get(name)  # If it is really missing, the queue is inactive.
        if not flavor or suits(part.pod_set, flavor, flavor.labels if snapshot.behaviour.hierarchical else group_keys):
            yield name


def _scan(snapshot: Snapshot, demand: Demand, ask: GroupRequest, earlier: Use) -> tuple[str, Mapping[str, Rating]]:
    def preference(rating: Rating) -> tuple[int, int, int]:
        if not snapshot.behaviour.hierarchical:
            return rating.mode, 0, 0
        if demand.policy.preference == "PreemptionOverBorrowing":
            return rating.mode > Mode.NO_VICTIMS, -rating.height, rating.mode
        return rating.mode, -rating.height, 0

    tried: list[tuple[Rating, str, dict[str, Rating]]] = []
    for flavor in ask.flavors:
        wanted = {(flavor, name): amount + earlier.get((flavor, name), 0) for name, amount in ask.amounts.items()}
        ratings = {key[1]: _rate(snapshot, demand, key, amount) for key, amount in wanted.items()}
        if len(ask.flavors) > 1 and min(ratings.values()).mode == Mode.PREEMPT:
            for key, amount in wanted.items():
                if ratings[key[1]].mode == Mode.PREEMPT:
                    ratings[key[1]] = _foresee(snapshot, demand, key, amount, ratings[key[1]])
        overall = min(ratings.values(), key=preference)
        if not snapshot.behaviour.hierarchical:
            overall = overall._replace(height=max(rating.height for rating in ratings.values()))
        if _stops(demand, overall):
            return flavor, ratings
        tried.append((overall, flavor, ratings))
    return max(tried, key=lambda each: preference(each[0]))[1:]


def _stops(demand: Demand, rating: Rating) -> bool:
    policy = demand.policy
    if rating.mode <= Mode.NO_VICTIMS or (rating.mode < Mode.FIT and policy.when_can_preempt == "TryNextFlavor"):
        return False
    return not (rating.height and policy.when_can_borrow == "TryNextFlavor")


def _rate(snapshot: Snapshot, demand: Demand, key: FlavorResource, amount: int) -> Rating:
    queue = demand.queue
    if amount > queue.potential.get(key, 0):
        return Rating(Mode.NO_FIT, 0)
    height = snapshot.ledger.borrow_height(queue, key, amount)
    if amount <= snapshot.ledger.available(queue, key):
        return Rating(Mode.FIT, height)
    return Rating(Mode.PREEMPT if may_preempt(snapshot, demand, key, amount) else Mode.NO_FIT, height)


def _foresee(snapshot: Snapshot, demand: Demand, key: FlavorResource, amount: int, rating: Rating) -> Rating:
    """Ranks a flavor by trying a preemption for this one resource."""
    targets = search(snapshot, FlavorAssignment(demand, {key: amount}, (key,))).targets
    from_own_queue = any(target.holding.queue is demand.queue for target in targets)
    if not snapshot.behaviour.hierarchical:
        return rating if rating.height or from_own_queue else Rating(Mode.RECLAIM, 0)
    if not targets:
        return Rating(Mode.NO_VICTIMS, rating.height)
    ledger = snapshot.ledger.copy()
    for holding, _ in targets:
        ledger.remove(holding.queue, holding.use)
    return Rating(Mode.PREEMPT if from_own_queue else Mode.RECLAIM, ledger.borrow_height(demand.queue, key, amount))
