"""Why a workload that is in line has no quota yet. This works where Kueue wrote no condition at all."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import Protocol

from ....events.facts.kueue.state import WorkloadState
from ...terms import Use
from ..quota.tree import ResourceNode
from ..scheduling.decision import Decision, decide
from ..scheduling.flavors import Mode, uncovered, uses_topology
from ..scheduling.heads import Rule, held_back, in_order, precedence
from ..snapshot import Snapshot
from ..workloads import Demand, Holding
from .barriers import barriers
from .diagnosis import Assumption, Diagnosis, Shortfall
from .messages import from_message

_MOST_AHEAD = 100


class Lines(Protocol):
    """The workloads that wait in each queue, in Kueue's order."""

    def head(self, queue: ResourceNode) -> Demand | None: ...
    def ahead_of(self, demand: Demand) -> Iterator[Demand]: ...


def line_order(demand: Demand) -> tuple[int, float, str]:
    return -demand.priority, demand.queued_at, demand.uid


def diagnose(
    snapshot: Snapshot, state: WorkloadState, demand: Demand, lines: Lines, victims: Collection[str]
) -> Diagnosis:
    """`victims` are the workloads that were preempted for this one and still hold quota."""
    decision = decide(snapshot, demand)
    if found := _hopeless(snapshot, decision):
        said, assumption = from_message(state), _assumption(snapshot, state, demand, found)
        if assumption and said.cause in ("insufficient-quota", "borrowing-limit", "victims-draining"):
            return said  # Kueue knows better.
        found = found._replace(assumes=None if said.cause == found.cause else assumption)
    else:
        found = _blocked(snapshot, state, decision, lines, victims)
    return found._replace(shortfalls=found.shortfalls or shortfalls(snapshot, decision), decision=decision)


def can_ever_run(snapshot: Snapshot, demand: Demand) -> bool:
    return decide(Snapshot(snapshot.setup, snapshot.behaviour, ()), demand).mode == Mode.FIT


def shortfalls(snapshot: Snapshot, decision: Decision) -> tuple[Shortfall, ...]:
    """What is missing on each flavor that would do, for each resource group in which none has room."""
    queue, found = decision.assignment.demand.queue, dict[tuple[str, str], Shortfall]()
    earlier: Use = {}
    for ask in decision.asked if decision.mode != Mode.FIT else ():
        wanted = [
            {(flavor, name): amount + earlier.get((flavor, name), 0) for name, amount in ask.amounts.items()}
            for flavor in ask.flavors
        ]
        fitting = [request for request in wanted if snapshot.ledger.fits(queue, request)]
        for key, amount in (item for request in wanted if not fitting for item in request.items()):
            if (missing := amount - snapshot.ledger.available(queue, key)) > 0:
                capacity = queue.potential.get(key, 0)
                found[key] = Shortfall(key, missing, amount, capacity if amount > capacity else None)
        placed = [request for request in fitting or wanted if request.keys() <= decision.assignment.request.keys()]
        earlier |= next(iter(placed or fitting or wanted), Use())
    return tuple(found.values())


def overtook(snapshot: Snapshot, winner: Demand, loser: Demand) -> Rule | None:
    """If there was room for either of two heads but not for both, the rule that put the winner first."""
    first, second = decide(snapshot, winner), decide(snapshot, loser)
    if first.mode != Mode.FIT or second.mode != Mode.FIT:
        return None
    (ledger := snapshot.ledger.copy()).add(winner.queue, first.assignment.request)
    return None if ledger.fits(loser.queue, second.assignment.request) else precedence(snapshot, first, second)


def _hopeless(snapshot: Snapshot, decision: Decision) -> Diagnosis | None:
    demand = decision.assignment.demand
    if resources := uncovered(snapshot, demand):
        return Diagnosis("resource-not-covered", tuple(resources))
    if unplaced := [name for ask in decision.asked if not ask.flavors for name in ask.amounts]:
        groups = (group for group in demand.queue.spec.groups if unplaced[0] in group.resources)
        return Diagnosis("no-matching-flavor", tuple(flavor.name for group in groups for flavor in group.flavors))
    if decision.succeeds or can_ever_run(snapshot, demand):
        return None
    beyond = {each.key[1] for each in shortfalls(snapshot, decision) if each.capacity is not None}
    return Diagnosis("too-large", tuple(sorted(beyond)))


def _assumption(snapshot: Snapshot, state: WorkloadState, demand: Demand, found: Diagnosis) -> Assumption | None:
    if found.cause == "resource-not-covered" and not (snapshot.setup.options_given or state.computed.totals):
        return "default-configuration"
    has_no_cohorts = all(node.implicit for node in snapshot.forest.cohorts.values())
    return "no-cohort-objects" if found.cause == "too-large" and demand.queue.parent and has_no_cohorts else None


def would_start(snapshot: Snapshot, state: WorkloadState, demand: Demand, lines: Lines) -> Decision | None:
    """The decision that starts it, unless another queue's head keeps the room."""
    decision = decide(snapshot, demand)
    is_held_back = decision.mode == Mode.FIT and _despite_room(snapshot, state, decision, lines).cause == "held-back"
    return decision if decision.succeeds and not is_held_back else None


def _blocked(
    snapshot: Snapshot, state: WorkloadState, decision: Decision, lines: Lines, victims: Collection[str]
) -> Diagnosis:
    demand = decision.assignment.demand
    if demand.policy.queueing == "StrictFIFO" and (head := next(lines.ahead_of(demand), None)):
        return Diagnosis("behind-head", blockers=(head.uid,))
    if decision.mode == Mode.FIT:
        return _others_ahead(snapshot, demand, lines) or _despite_room(snapshot, state, decision, lines)
    if holders := _evicted_in_the_way(snapshot, decision):
        return Diagnosis(
            "victims-draining" if set(holders) & set(victims) else "quota-held-by-evicted", blockers=holders
        )
    if decision.succeeds:
        return _despite_victims(snapshot, state, decision, lines)
    passing = [each for each in shortfalls(snapshot, decision) if each.capacity is None]
    short = [each.key for each in passing]
    limited = [node.name for each in passing if (node := _limiting(snapshot, demand.queue, each))]
    holders = (uid for uid, each in snapshot.holdings.items() if each.queue.root is demand.queue.root)
    return Diagnosis(
        "borrowing-limit" if limited else "insufficient-quota",
        names=tuple(limited[:1]),
        blockers=tuple(uid for uid in holders if not snapshot.holdings[uid].use.keys().isdisjoint(short)),
        barriers=tuple(barriers(snapshot, decision)),
    )


def _limiting(snapshot: Snapshot, queue: ResourceNode, short: Shortfall) -> ResourceNode | None:
    """Whose borrowing limit it exceeds: the queue's own, or one above that leaves less than the cohort has free."""
    ledger, quota = snapshot.ledger, queue.quota(short.key)
    wanted = ledger.used(queue, short.key) + (short.requested or 0)
    if quota.borrowing_limit is not None and wanted > quota.nominal + quota.borrowing_limit:
        return queue
    if ledger.available(queue, short.key, limits=False) == ledger.available(queue, short.key):
        return None
    limits = ((node, node.quota(short.key).borrowing_limit) for node in queue.lineage)
    room = {n: n.subtree[short.key] + limit - ledger.used(n, short.key) for n, limit in limits if limit is not None}
    return min(room, key=room.__getitem__)


def _evicted_in_the_way(snapshot: Snapshot, decision: Decision) -> tuple[str, ...]:
    demand = decision.assignment.demand
    evicted = [each for each in snapshot.holdings.values() if each.evicted and each.queue.root is demand.queue.root]
    freed = decide(snapshot.without(evicted), demand) if evicted else decision
    if freed.mode != Mode.FIT:
        return ()
    short = [
        key for key, amount in freed.assignment.request.items() if amount > snapshot.ledger.available(demand.queue, key)
    ]
    return tuple(each.uid for each in evicted if not each.use.keys().isdisjoint(short))


def _others_ahead(snapshot: Snapshot, demand: Demand, lines: Lines) -> Diagnosis | None:
    """Whether the room is gone once those ahead in its own line have had their turn."""
    taking: list[str] = []
    for each in islice(lines.ahead_of(demand), _MOST_AHEAD):
        if (theirs := decide(snapshot, each)).mode == Mode.FIT:
            snapshot = snapshot.having(Holding(each.uid, each.queue, each.priority, theirs.assignment.request))
            taking.append(each.uid)
    if not taking or (after := decide(snapshot, demand)).mode == Mode.FIT:
        return None
    return Diagnosis("others-ahead", shortfalls=shortfalls(snapshot, after), blockers=tuple(taking))


def _despite_room(snapshot: Snapshot, state: WorkloadState, decision: Decision, lines: Lines) -> Diagnosis:
    demand = decision.assignment.demand
    others = (node for node in demand.queue.root.walk() if node.is_queue and node is not demand.queue)
    heads = [
        decide(snapshot, head)
        for queue in others
        if snapshot.setup.is_active(queue.name) and (head := lines.head(queue))
    ]
    # Any other head that fails is set aside, and holds nothing from the next cycle on.
    staying = [head for head in heads if head.search.targets or head.assignment.demand.policy.queueing == "StrictFIFO"]
    ledger, holders = snapshot.ledger.copy(), list[str]()
    for head in in_order(snapshot, [*staying, decision]):
        if head is decision:
            break
        held = held_back(snapshot, head)
        ledger.add(head.assignment.demand.queue, held)
        if any(held.get(key) for key in decision.assignment.request):
            holders.append(head.assignment.demand.uid)
    if not ledger.fits(demand.queue, decision.assignment.request):
        return Diagnosis("held-back", blockers=tuple(holders))
    if "PodsReady condition" in state.pending.message:
        return Diagnosis("waiting-for-pods-ready", is_reported=True)
    return Diagnosis("topology" if uses_topology(snapshot, demand) else "fits")


def _despite_victims(snapshot: Snapshot, state: WorkloadState, decision: Decision, lines: Lines) -> Diagnosis:
    demand = decision.assignment.demand
    if "preemption-gate" in state.terms.features and "gated" in state.pending.message:
        return Diagnosis("gated", is_reported=True)
    if uses_topology(snapshot, demand):
        return Diagnosis("topology")
    oversized = (each.uid for each in lines.ahead_of(demand) if not can_ever_run(snapshot, each))
    return Diagnosis("preemption-not-made", blockers=tuple(uid for uid in [next(oversized, None)] if uid))
