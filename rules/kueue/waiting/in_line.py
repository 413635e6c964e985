"""Why a workload that is in line has no quota yet.

We make Kueue's decision for it, as if it were its queue's head, and read the cause from how that comes out.
So this works where Kueue wrote no condition at all.
"""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import Protocol

from ....events.facts.kueue.state import WorkloadState
from ..quota.tree import ResourceNode
from ..scheduling.decision import Decision, decide
from ..scheduling.flavors import Mode
from ..scheduling.heads import Rule, held_back, in_order, precedence
from ..scheduling.requests import uncovered, uses_topology
from ..snapshot import Snapshot
from ..workloads import Demand, Holding
from .barriers import barriers
from .diagnosis import Assumption, Diagnosis
from .messages import from_message
from .shortfalls import limiting_node, shortfalls

_MOST_AHEAD = 100


class Lines(Protocol):
    """The workloads that wait in each queue, in the order of `line_order`."""

    def head(self, queue: ResourceNode) -> Demand | None: ...
    def ahead_of(self, demand: Demand) -> Iterator[Demand]: ...


def diagnose(
    snapshot: Snapshot, state: WorkloadState, demand: Demand, lines: Lines, victims: Collection[str]
) -> Diagnosis:
    """`victims` are the UIDs of the workloads that were preempted for this one and still hold quota."""
    decision = decide(snapshot, demand)
    diagnosis = _why_never(snapshot, decision)
    if diagnosis is None:
        diagnosis = _why_not_yet(snapshot, state, decision, lines, victims)
    elif assumption := _assumption(snapshot, state, demand, diagnosis):
        # Our "never" rests on something unproven, so Kueue's message can overrule it or confirm it.
        reported = from_message(state)
        if reported.cause in ("insufficient-quota", "borrowing-limit", "victims-draining"):
            return reported
        if reported.cause != diagnosis.cause:
            diagnosis = diagnosis._replace(assumes=assumption)
    return diagnosis._replace(shortfalls=diagnosis.shortfalls or shortfalls(snapshot, decision), decision=decision)


def would_start(snapshot: Snapshot, state: WorkloadState, demand: Demand, lines: Lines) -> Decision | None:
    """The decision that starts the workload, if there is one and no other queue's head keeps the room."""
    decision = decide(snapshot, demand)
    if decision.mode == Mode.FIT and _despite_room(snapshot, state, decision, lines).cause == "held-back":
        return None
    return decision if decision.succeeds else None


def overtook(snapshot: Snapshot, winner: Demand, loser: Demand) -> Rule | None:
    """If there was room for either of two heads but not for both, the rule that put the winner first."""
    winner_decision, loser_decision = decide(snapshot, winner), decide(snapshot, loser)
    if winner_decision.mode != Mode.FIT or loser_decision.mode != Mode.FIT:
        return None
    ledger = snapshot.ledger.copy()
    ledger.add(winner.queue, winner_decision.assignment.request)
    if ledger.fits(loser.queue, loser_decision.assignment.request):
        return None
    return precedence(snapshot, winner_decision, loser_decision)


def _why_never(snapshot: Snapshot, decision: Decision) -> Diagnosis | None:
    """What would keep the workload out even if nobody else used anything."""
    demand = decision.assignment.demand
    if resources := uncovered(snapshot, demand):
        return Diagnosis("resource-not-covered", tuple(resources))
    without_flavor = [resource for request in decision.requests if not request.flavors for resource in request.amounts]
    if without_flavor:
        groups = (group for group in demand.queue.spec.groups if without_flavor[0] in group.resources)
        return Diagnosis("no-matching-flavor", tuple(flavor.name for group in groups for flavor in group.flavors))
    if decision.succeeds or _can_ever_run(snapshot, demand):
        return None
    beyond_capacity = [shortfall.key for shortfall in shortfalls(snapshot, decision) if shortfall.capacity is not None]
    return Diagnosis("too-large", tuple(sorted({resource for _, resource in beyond_capacity})))


def _can_ever_run(snapshot: Snapshot, demand: Demand) -> bool:
    empty = Snapshot(snapshot.setup, snapshot.behaviour, ())
    return decide(empty, demand).mode == Mode.FIT


def _assumption(snapshot: Snapshot, state: WorkloadState, demand: Demand, never: Diagnosis) -> Assumption | None:
    """A configuration that we lack may exclude a resource, and Cohort objects that we lack may add quota."""
    if never.cause == "resource-not-covered" and not (snapshot.setup.options_given or state.computed.totals):
        return "default-configuration"
    has_cohort_objects = any(not cohort.implicit for cohort in snapshot.forest.cohorts.values())
    if never.cause == "too-large" and demand.queue.parent and not has_cohort_objects:
        return "no-cohort-objects"
    return None


def _why_not_yet(
    snapshot: Snapshot, state: WorkloadState, decision: Decision, lines: Lines, victims: Collection[str]
) -> Diagnosis:
    demand = decision.assignment.demand
    if demand.policy.queueing == "StrictFIFO" and (head := next(lines.ahead_of(demand), None)):
        return Diagnosis("behind-head", blockers=(head.uid,))
    if decision.mode == Mode.FIT:
        return _others_ahead(snapshot, demand, lines) or _despite_room(snapshot, state, decision, lines)
    if evicted := _evicted_in_the_way(snapshot, decision):
        are_its_victims = any(uid in victims for uid in evicted)
        return Diagnosis("victims-draining" if are_its_victims else "quota-held-by-evicted", blockers=evicted)
    if decision.succeeds:
        return _despite_victims(snapshot, state, decision, lines)
    return _short_of_quota(snapshot, decision)


def _short_of_quota(snapshot: Snapshot, decision: Decision) -> Diagnosis:
    queue = decision.assignment.demand.queue
    # A flavor that could never hold the request is not what it waits for.
    temporary = [shortfall for shortfall in shortfalls(snapshot, decision) if shortfall.capacity is None]
    short_keys = [shortfall.key for shortfall in temporary]
    limiting = [node.name for shortfall in temporary if (node := limiting_node(snapshot, queue, shortfall))]
    blockers = (
        holding.uid
        for holding in snapshot.holdings.values()
        if holding.queue.root is queue.root and not holding.use.keys().isdisjoint(short_keys)
    )
    return Diagnosis(
        "borrowing-limit" if limiting else "insufficient-quota",
        names=tuple(limiting[:1]),
        blockers=tuple(blockers),
        barriers=tuple(barriers(snapshot, decision)),
    )


def _evicted_in_the_way(snapshot: Snapshot, decision: Decision) -> tuple[str, ...]:
    """If the workload would fit once all evicted workloads have left, the UIDs of those that hold what it lacks."""
    demand = decision.assignment.demand
    root = demand.queue.root
    evicted = [holding for holding in snapshot.holdings.values() if holding.evicted and holding.queue.root is root]
    if not evicted:
        return ()
    afterwards = decide(snapshot.without(evicted), demand)
    if afterwards.mode != Mode.FIT:
        return ()
    request = afterwards.assignment.request
    short_keys = [key for key, amount in request.items() if amount > snapshot.ledger.available(demand.queue, key)]
    return tuple(holding.uid for holding in evicted if not holding.use.keys().isdisjoint(short_keys))


def _others_ahead(snapshot: Snapshot, demand: Demand, lines: Lines) -> Diagnosis | None:
    """There is room, but it may be gone once those ahead in the same line have had their turn."""
    admitted_first: list[str] = []
    for ahead in islice(lines.ahead_of(demand), _MOST_AHEAD):
        decision = decide(snapshot, ahead)
        if decision.mode == Mode.FIT:
            snapshot = snapshot.having(Holding(ahead.uid, ahead.queue, ahead.priority, decision.assignment.request))
            admitted_first.append(ahead.uid)
    if not admitted_first:
        return None
    afterwards = decide(snapshot, demand)
    if afterwards.mode == Mode.FIT:
        return None
    return Diagnosis("others-ahead", shortfalls=shortfalls(snapshot, afterwards), blockers=tuple(admitted_first))


def _despite_room(snapshot: Snapshot, state: WorkloadState, decision: Decision, lines: Lines) -> Diagnosis:
    """The quota is free, but the head of another queue may keep it back in every cycle."""
    demand, request = decision.assignment.demand, decision.assignment.request
    ledger = snapshot.ledger.copy()
    blockers: list[str] = []
    for head in in_order(snapshot, [*_lasting_heads(snapshot, demand.queue, lines), decision]):
        if head is decision:
            break
        reserved = held_back(snapshot, head)
        ledger.add(head.assignment.demand.queue, reserved)
        if any(reserved.get(key) for key in request):
            blockers.append(head.assignment.demand.uid)
    if not ledger.fits(demand.queue, request):
        return Diagnosis("held-back", blockers=tuple(blockers))
    if "PodsReady condition" in state.pending.message:
        return Diagnosis("waiting-for-pods-ready", is_reported=True)
    return Diagnosis("topology" if uses_topology(snapshot, demand) else "fits")


def _lasting_heads(snapshot: Snapshot, own_queue: ResourceNode, lines: Lines) -> Iterator[Decision]:
    """The heads of the tree's other queues that come back cycle after cycle. Any other head that fails is parked."""
    for node in own_queue.root.walk():
        if not node.is_queue or node is own_queue or not snapshot.setup.is_active(node.name):
            continue
        if head := lines.head(node):
            decision = decide(snapshot, head)
            if decision.search.targets or head.policy.queueing == "StrictFIFO":
                yield decision


def _despite_victims(snapshot: Snapshot, state: WorkloadState, decision: Decision, lines: Lines) -> Diagnosis:
    """Our rules find victims, and yet Kueue has not evicted them."""
    demand = decision.assignment.demand
    if "preemption-gate" in state.terms.features and "gated" in state.pending.message:
        return Diagnosis("gated", is_reported=True)
    if uses_topology(snapshot, demand):
        return Diagnosis("topology")
    # A workload that can never run has been seen to keep the one behind it from preempting.
    oversized = (ahead.uid for ahead in lines.ahead_of(demand) if not _can_ever_run(snapshot, ahead))
    return Diagnosis("preemption-not-made", blockers=tuple(islice(oversized, 1)))
