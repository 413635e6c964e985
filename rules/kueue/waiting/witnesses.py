"""Holds what our rules derive about a wait against what Kueue said. Where they differ, Kueue's word leads.

A message is about Kueue's last attempt, and the state may have moved on since. So a message that does not fit the
present is first held against the state of its own time. If it fits that, it is merely stale.
"""

from collections.abc import Callable
from typing import NamedTuple

from ....events.facts.kueue.state import WorkloadState
from ...terms import Check
from ..quota.ledger import Ledger
from ..snapshot import Snapshot
from ..workloads import Demand
from .diagnosis import Cause, Diagnosis
from .eligibility import QUEUE_PROBLEMS
from .items import bears_out, bears_out_room
from .messages import Statement
from .reported import reported_of, statement_on

# By our rules the next cycles change something, so these cannot last.
_PASSING: tuple[Cause, ...] = ("fits", "preemption-not-made", "others-ahead", "another-goes-first", "topology")
# Kueue comes to these only after it has found the quota, and our rules end there unless they know the nodes.
_BEYOND_QUOTA: tuple[Cause, ...] = ("topology", "gated", "waiting-for-pods-ready")
_SHORT_OF_QUOTA: set[Cause] = {"insufficient-quota", "borrowing-limit"}
# What our rules may call a workload that lost its turn in a cycle.
_LOST_ITS_TURN: dict[Cause, tuple[Cause, ...]] = {
    "another-went-first": ("held-back", "another-went-first", "another-goes-first", "quota-held-by-evicted"),
    "quota-held-by-evicted": ("quota-held-by-evicted", "victims-draining"),
}


class LastAttempt(NamedTuple):
    """The state that Kueue may have seen when it wrote its message, and what has happened since."""

    emptiest: Ledger  # with the workloads that certainly held quota then
    fullest: Ledger | None  # with all that may have. None if some of those were not recorded.
    has_changed: bool  # Quota has been taken or released since.
    is_edited: bool  # The workload or a setting has been changed, and Kueue may not have tried again.
    may_be_reconfigured: bool  # A list shows a quota or a flavor that may have been edited after the message.
    is_settled: bool  # Nothing has changed for so long that Kueue would have acted by now.
    on_nodes: tuple[Snapshot, Snapshot | None] | None = None  # the emptiest and the fullest, if the nodes are known


def cross_examined(
    snapshot: Snapshot, state: WorkloadState, demand: Demand, derived: Diagnosis, recall: Callable[[], LastAttempt]
) -> Diagnosis:
    """`recall` is costly, and called only if the message does not fit the present."""
    statement, reported = statement_on(state), reported_of(state)
    skipped = _skipped_flavors(demand, statement)
    if reported.assumes:  # The queue shows whether Kueue tried every flavor.
        reported = reported._replace(assumes=None, is_unproven=bool(skipped))
    has_quota = derived.decision is not None and derived.decision.succeeds and derived.cause != "behind-head"
    if reported.cause == "better-variant-runs" or (has_quota and _is_beyond_our_rules(state, derived, reported)):
        return reported._replace(check="agrees")
    if parked := _parked_past_its_flavor(snapshot, derived, statement, skipped, recall):
        derived = parked
    is_outdated = state.pending.is_outdated
    check = "not-stated" if is_outdated else _check(snapshot, demand, derived, reported, statement, recall)
    unmodelled = unmodelled_in(snapshot, state, demand)
    if check == "differs" or unmodelled or (check == "agrees" and statement.failed_to_preempt):
        overruled = None if check == "agrees" else derived.cause
        return reported._replace(check=check, overruled=overruled, unmodelled=unmodelled)
    is_confirmed = check == "agrees" and reported.cause == derived.cause
    return derived._replace(check=check, assumes=None if is_confirmed else derived.assumes)


def unmodelled_in(snapshot: Snapshot, state: WorkloadState, demand: Demand) -> tuple[str, ...]:
    """The fields, conditions and gates that may bear on this workload's admission, and that our rules lack."""
    # What a device claim is charged as shows only in Kueue's own totals.
    has_unknown_claims = any(pod_set.has_claims for pod_set in state.size.pod_sets) and not state.computed.totals
    setup = snapshot.setup
    is_boost_in_doubt = state.priority.boost and not setup.gates_known and "PriorityBoost" not in setup.gates
    return (
        *(["Workload.annotations.priority-boost"] if is_boost_in_doubt else []),
        *(f"Workload.spec.{field}" for field in state.terms.unknown_fields),
        *(["Workload.spec.podSets.template.spec.resourceClaims"] if has_unknown_claims else []),
        *(f"Workload.status.conditions.{name}" for name in state.holds.unknown_conditions),
        *setup.unknown_fields(demand.queue, demand.local_queue),
        *(f"featureGates.{gate}" for gate in setup.unmodelled_gates),
    )


def _skipped_flavors(demand: Demand, statement: Statement) -> set[str]:
    """Those that the queue lists before the first that the message mentions. A retry resumes in mid-list."""
    skipped: set[str] = set()
    for attempt in statement.attempts:
        for group in demand.queue.spec.groups:
            names = [flavor.name for flavor in group.flavors]
            skipped.update(names[: next((index for index, name in enumerate(names) if name in attempt.flavors), 0)])
    return skipped


def _parked_past_its_flavor(
    snapshot: Snapshot, derived: Diagnosis, statement: Statement, skipped: set[str], recall: Callable[[], LastAttempt]
) -> Diagnosis | None:
    """Kueue failed on the last flavors alone, and does not start again from the first until quota is released.

    See `RequeueIfNotPresent` in pkg/cache/queue/cluster_queue.go.
    """
    if not _is_passing(derived) or derived.decision is None or statement.victims:
        return None
    demand, request, *_ = derived.decision.assignment
    usable = tuple(dict.fromkeys(flavor for flavor, _ in request if flavor in skipped))
    if not usable or demand.policy.queueing == "StrictFIFO":
        return None
    then = recall()
    is_retried = then.is_edited or (then.has_changed and not then.is_settled)
    if is_retried or not bears_out(snapshot, demand, statement, snapshot.ledger, snapshot.ledger):
        return None
    return Diagnosis("flavor-skipped", usable, decision=derived.decision)


def _is_passing(derived: Diagnosis) -> bool:
    return derived.cause in _PASSING and not (derived.cause == "topology" and derived.no_room)


def _knows_the_nodes(derived: Diagnosis) -> bool:
    return derived.decision is not None and bool(derived.decision.assignment.to_place)


def _is_beyond_our_rules(state: WorkloadState, derived: Diagnosis, reported: Diagnosis) -> bool:
    if reported.topology and reported.topology.problem == "no-room" and _knows_the_nodes(derived):
        return False
    has_been_opened = reported.cause == "gated" and not state.holds.is_preemption_gated
    return reported.cause in _BEYOND_QUOTA and not has_been_opened


def _check(
    snapshot: Snapshot,
    demand: Demand,
    derived: Diagnosis,
    reported: Diagnosis,
    statement: Statement,
    recall: Callable[[], LastAttempt],
) -> Check:
    if _fits_the_present(snapshot, demand, derived, reported, statement):
        return "agrees"
    # Kueue does not try a workload behind a StrictFIFO head or in an inactive queue, so no message on it is current.
    if statement.is_silent or derived.outlook == "not-tried":
        return "not-stated"
    if reported.cause == "gated" or (reported.cause in QUEUE_PROBLEMS and demand.queue.name in snapshot.setup.reports):
        return "not-stated"  # The workload's own gates, or the queue's own status, are newer.
    then = recall()
    if then.is_edited:
        return "not-stated"
    if _is_passing(derived) and then.is_settled:
        return "differs"
    if then.may_be_reconfigured and reported.outlook == "never" and derived.outlook != "never":
        return "not-stated"  # Such a message rests on the settings alone.
    return "not-stated" if _fits_its_own_time(snapshot, demand, derived, reported, statement, then) else "differs"


def _fits_the_present(
    snapshot: Snapshot, demand: Demand, derived: Diagnosis, reported: Diagnosis, statement: Statement
) -> bool:
    if statement.cause:
        return derived.cause in _LOST_ITS_TURN.get(statement.cause, (statement.cause,))
    if not (statement.attempts or statement.topology):  # The condition's reason is all there is.
        return reported.cause == derived.cause or {reported.cause, derived.cause} == _SHORT_OF_QUOTA
    if not bears_out(snapshot, demand, statement, snapshot.ledger, snapshot.ledger):
        return False
    if statement.topology and derived.cause == "topology" and derived.no_room and not statement.victims:
        return bears_out_room(snapshot, snapshot, demand, statement.topology)
    if derived.outlook == "never":
        return not _contradicts_never(derived, reported, statement)
    if statement.victims:
        return derived.cause in ("victims-draining", "quota-held-by-evicted")
    if statement.failed_to_preempt:
        return derived.cause == "preemption-not-made"
    if statement.topology:
        return derived.is_place_kept
    # Kueue says nothing of topology when it is the victims' nodes that would not do.
    is_explained = derived.blockers if derived.cause == "preemption-not-made" else derived.cause == "topology"
    return bool(is_explained and derived.shortfalls) or derived.cause not in (*_PASSING, "held-back")


def _fits_its_own_time(
    snapshot: Snapshot, demand: Demand, derived: Diagnosis, reported: Diagnosis, statement: Statement, then: LastAttempt
) -> bool:
    if _contradicts_never(derived, reported, statement):
        return False
    if statement.cause in _LOST_ITS_TURN:
        return True  # It depends on the other heads of that cycle, and Kueue tries again at once.
    if statement.topology and then.on_nodes and _knows_the_nodes(derived):
        return then.has_changed and bears_out_room(*then.on_nodes, demand, statement.topology)
    if reported.cause in _BEYOND_QUOTA or statement.topology:
        return then.has_changed
    if not statement.attempts or not bears_out(snapshot, demand, statement, then.emptiest, then.fullest):
        return False
    # On an unchanged state Kueue would decide as before, unless it left out the flavor that we chose.
    tried = {flavor for attempt in statement.attempts for flavor in attempt.flavors}
    chosen = {flavor for flavor, _ in derived.decision.assignment.request} if derived.decision else tried
    return then.has_changed or not chosen <= tried


def _contradicts_never(derived: Diagnosis, reported: Diagnosis, statement: Statement) -> bool:
    """Kueue stops at the first thing that is missing, so a message about quota does not rule out a "never" of ours."""
    if derived.outlook != "never" or reported.outlook == "never" or statement.ignores_limits:
        return False
    lacks_something = statement.attempts or (statement.topology and derived.no_room)
    return derived.assumes is not None or statement.victims > 0 or not lacks_something
