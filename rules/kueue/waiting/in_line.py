"""Why a workload that is in line has no quota yet, by our rules alone.

We make Kueue's decision for it, as if it were its queue's head, and read the cause from how that comes out.
So this works where Kueue wrote no condition at all.
"""

from collections.abc import Collection
from itertools import islice

from ....events.facts.kueue.state import WorkloadState
from ..scheduling.decision import Decision, decide, decide_in_the_end, smallest
from ..scheduling.flavors import Mode
from ..scheduling.places import is_placement_unknown
from ..scheduling.requests import uses_topology
from ..snapshot import Snapshot
from ..workloads import Demand
from .barriers import barriers
from .competitors import Lines, beaten, kept_for_others, place_kept_for_others
from .diagnosis import Assumption, Diagnosis
from .never import fitting_placements, unsuitable, why_never
from .no_room import NoRoom, no_room, on_a_flavor_that_could_do
from .shortfalls import holders_of, limiting_node, shortfalls


def diagnose(
    snapshot: Snapshot, state: WorkloadState, demand: Demand, lines: Lines, victims: Collection[str]
) -> Diagnosis:
    """`victims` are the UIDs of the workloads that were preempted for this one and still hold quota."""
    if demand.queue.cyclic:
        return Diagnosis("queue-inactive", (demand.queue.name, "CohortCycle"))
    decision = decide_in_the_end(snapshot, demand)
    if not decision.succeeds and (fewest := smallest(snapshot, demand)) is not demand:
        decision = decide(snapshot, fewest)  # What it lacks is measured against the least that it would take.
    decision = on_a_flavor_that_could_do(snapshot, decision)
    diagnosis = None if decision.succeeds else why_never(snapshot, decision.assignment.demand)
    if diagnosis:
        diagnosis = diagnosis._replace(assumes=_assumption(snapshot, state, demand, diagnosis))
    else:
        diagnosis = _why_not_yet(snapshot, demand, decision, lines, victims)
    missing = shortfalls(snapshot, decision)
    if diagnosis.cause == "flavor-order":  # That a sum is beyond a flavor's capacity is the accident of that order.
        missing = tuple(shortfall for shortfall in missing if shortfall.capacity is None)
    # Where the diagnosis has measured against something other than what is free now, its amount stands.
    by_key = {shortfall.key: shortfall for shortfall in (*missing, *diagnosis.shortfalls)}
    return diagnosis._replace(shortfalls=tuple(by_key.values()), decision=decision)


def would_start(snapshot: Snapshot, demand: Demand, lines: Lines) -> Decision | None:
    """The decision that starts the workload, if there is one and no other queue's head keeps the room."""
    decision = decide_in_the_end(snapshot, demand)
    return decision if decision.succeeds and not _held_back(snapshot, decision, lines) else None


def _held_back(snapshot: Snapshot, decision: Decision, lines: Lines) -> Diagnosis | None:
    """For a decision that succeeds."""
    quota_kept = kept_for_others(snapshot, decision, lines) if decision.mode == Mode.FIT else None
    return quota_kept or place_kept_for_others(snapshot, decision, lines)


def _assumption(snapshot: Snapshot, state: WorkloadState, demand: Demand, never: Diagnosis) -> Assumption | None:
    """A configuration that we lack may exclude a resource, and Cohort objects that we lack may add quota."""
    if never.cause == "resource-not-covered" and not (snapshot.setup.options_given or state.computed.totals):
        return "default-configuration"
    has_cohort_objects = any(not cohort.implicit for cohort in snapshot.forest.cohorts.values())
    if never.cause == "too-large" and demand.queue.parent and not has_cohort_objects:
        return "no-cohort-objects"
    return None


def _why_not_yet(
    snapshot: Snapshot, demand: Demand, decision: Decision, lines: Lines, victims: Collection[str]
) -> Diagnosis:
    crowded = no_room(snapshot, decision.assignment.to_place)
    if crowded and crowded.at_best:
        return Diagnosis("topology", no_room=crowded)
    if demand.policy.queueing == "StrictFIFO" and (head := next(lines.ahead_of(demand), None)):
        return Diagnosis("behind-head", blockers=(head.uid,))
    if victims and uses_topology(snapshot, demand):  # It may need their nodes, even if it does not need their quota.
        return Diagnosis("victims-draining", blockers=tuple(victims))
    if decision.mode == Mode.FIT:
        lost = _held_back(snapshot, decision, lines) or beaten(snapshot, decision, lines)
        return lost or Diagnosis("topology" if is_placement_unknown(snapshot, demand) else "fits")
    if evicted := _evicted_in_the_way(snapshot, decision):
        are_its_victims = any(uid in victims for uid in evicted)
        return Diagnosis("victims-draining" if are_its_victims else "quota-held-by-evicted", blockers=evicted)
    if crowded and "evicted-leave" in crowded.reliefs and not decision.short:
        return Diagnosis("topology", blockers=crowded.blockers, no_room=crowded)
    if decision.succeeds:
        lost = _held_back(snapshot, decision, lines) or beaten(snapshot, decision, lines)
        return lost or _despite_victims(snapshot, demand, lines)._replace(no_room=crowded)
    if decision.assignment.to_place:
        return _among_nodes(snapshot, decision, crowded)
    return _missed_by_the_search(snapshot, decision) or _short_of_quota(snapshot, decision)


def _among_nodes(snapshot: Snapshot, decision: Decision, crowded: NoRoom | None) -> Diagnosis:
    """The nodes are the cause if the workload would get its quota but for them, at once or by preempting."""
    unbounded, demand = snapshot.by_quota_alone(), decision.assignment.demand
    flavors = tuple(sorted({flavor for flavor, _ in decision.assignment.request}))
    by_quota = decide(unbounded, demand._replace(allowed_flavors=flavors))
    if crowded and by_quota.succeeds:
        # Kueue looks for no victims if the pods would not fit even with all workloads gone.
        standing = () if decision.mode == Mode.NO_FIT else tuple(barriers(snapshot, decision))
        return Diagnosis("topology", blockers=crowded.blockers, barriers=standing, no_room=crowded)
    by_quota = by_quota._replace(requests=decision.requests, assignment=by_quota.assignment._replace(demand=demand))
    return _short_of_quota(unbounded, by_quota)._replace(no_room=crowded)


def _missed_by_the_search(snapshot: Snapshot, decision: Decision) -> Diagnosis | None:
    """An earlier pod set can take the only flavor on which a later one has room."""
    demand = decision.assignment.demand
    if len(demand.pod_sets) < 2:
        return None
    placements = fitting_placements(decision.requests, lambda key: snapshot.ledger.available(demand.queue, key))
    return Diagnosis("flavor-order", placements=placements) if placements else None


def _short_of_quota(snapshot: Snapshot, decision: Decision) -> Diagnosis:
    demand = decision.assignment.demand
    queue = demand.queue
    # A flavor that could never hold the request is not what it waits for.
    missing = shortfalls(snapshot, decision)
    temporary = [shortfall for shortfall in missing if shortfall.capacity is None] or missing
    limiting = [node.name for shortfall in temporary if (node := limiting_node(snapshot, queue, shortfall))]
    short_resources = {resource for (_, resource), *_ in temporary}
    short_requests = tuple(request for request in decision.requests if short_resources & request.amounts.keys())
    return Diagnosis(
        "borrowing-limit" if limiting else "insufficient-quota",
        names=tuple(limiting[:1]),
        blockers=holders_of(snapshot, demand, temporary),
        barriers=tuple(barriers(snapshot, decision)),
        mismatches=unsuitable(snapshot, demand, short_requests),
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


def _despite_victims(snapshot: Snapshot, demand: Demand, lines: Lines) -> Diagnosis:
    """Our rules find victims, and yet Kueue has not evicted them."""
    if is_placement_unknown(snapshot, demand):
        return Diagnosis("topology")
    # A workload that can never run has been seen to keep the one behind it from preempting.
    oversized = (ahead.uid for ahead in lines.ahead_of(demand) if why_never(snapshot, ahead))
    return Diagnosis("preemption-not-made", blockers=tuple(islice(oversized, 1)))
