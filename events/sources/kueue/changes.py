"""Compares two states of a Workload, and says what happened between them."""

from operator import attrgetter

from msgspec.structs import replace

from ...facts.base import Fact
from ...facts.kueue import workloads as facts
from ...facts.kueue.state import WorkloadState
from ...states import State
from ..changes import Comparer

# A late write of the same reservation can carry a slightly different time.
_REWRITE_SECONDS = 5
# Within one write, these are recorded before and after any reservation or eviction.
_CAUSES = attrgetter("terms", "priority", "size", "activation", "computed", "checks")
_EFFECTS = attrgetter("tally", "reclaimed", "readiness", "requeue")


class KueueComparer(Comparer):
    def begin(self, fact: Fact) -> State | None:
        return WorkloadState.start(fact) if isinstance(fact, facts.Submitted) else super().begin(fact)

    def differences(self, before: State | None, after: State, listed: bool) -> list[Fact]:
        if isinstance(after, WorkloadState) and isinstance(before, WorkloadState | None):
            return _workload_changes(before, after, listed)
        return super().differences(before, after, listed)


def _workload_changes(before: WorkloadState | None, after: WorkloadState, listed: bool) -> list[Fact]:
    changes: list[Fact] = []
    if before is None:
        submitted = facts.Submitted(
            identity=after.identity, terms=after.terms, priority=after.priority, size=after.size
        )
        changes.append(submitted)
        before, listed = WorkloadState.start(submitted), True
    changes += _replaced(_CAUSES(before), _CAUSES(after))
    changes += _lifecycle(before, after, listed)
    if after.reservation and _is_placed_anew(before, after, changes):
        changes.append(after.topology)
    changes += _replaced(_EFFECTS(before), _EFFECTS(after))
    if after.reservation is None and after.pending != before.pending:
        changes.append(after.pending)
    if after.finished and not before.finished:
        changes.append(after.finished)
    elif before.finished and not after.finished:
        changes.append(facts.FinishErased())
    return changes


def _is_placed_anew(before: WorkloadState, after: WorkloadState, changes: list[Fact]) -> bool:
    """A release ends an assignment, so the same one after it is news."""
    was_released = any(isinstance(fact, facts.QuotaReleased) for fact in changes)
    return after.topology != (facts.TopologyAssigned() if was_released else before.topology)


def _replaced(before: tuple[Fact | None, ...], after: tuple[Fact | None, ...]) -> list[Fact]:
    if before == after:
        return []
    return [new for old, new in zip(before, after, strict=True) if new is not None and new != old]


def _lifecycle(before: WorkloadState, after: WorkloadState, listed: bool) -> list[Fact]:
    """Reservations and evictions, in the order in which they must have happened."""
    changes: list[Fact] = []
    eviction = _new_eviction(before, after, listed)
    kept = _keeps_reservation(before, after, listed, eviction)
    if eviction and eviction.past:
        changes.append(eviction)
    if before.reservation and not kept:
        # An eviction with no reservation after it ended the one that we knew, unless that had ended already.
        if eviction and not eviction.past and not after.reservation and not before.evicted:
            changes.append(eviction)
        changes.append(facts.QuotaReleased())
    if before.evicted and not after.evicted:
        changes.append(facts.EvictionCleared(erased=kept))
    if after.reservation and not kept:
        changes.append(after.reservation)
    if after.admitted and not (kept and before.admitted):
        changes.append(after.admitted)
    elif kept and before.admitted and not after.admitted:
        changes.append(facts.AdmissionWithdrawn())
    if eviction and not any(fact is eviction for fact in changes):
        changes.append(eviction)
    return changes


def _tally_rise(before: WorkloadState, after: WorkloadState) -> int:
    return sum(after.tally.counts.values()) - sum(before.tally.counts.values())


def _new_eviction(before: WorkloadState, after: WorkloadState, listed: bool) -> facts.Evicted | None:
    old, new = before.eviction, after.eviction
    if new is None:
        return None
    counted = _tally_rise(before, after) > 0
    if after.evicted:
        differs = old is None or (old.at, old.reason, old.message) != (new.at, new.reason, new.message)
        # Without Kueue's tally, a repeat within one second shows only as the condition turning true again.
        is_new = differs or counted or (not before.evicted and not after.tally.counts)
        return new if is_new else None
    if after.tally.counts:
        is_new = counted
    else:
        reserved_anew = not before.evicted and before.reservation and not _is_rewrite(before, after)
        is_new = old is None or (listed and (old.message != new.message or bool(reserved_anew)))
    return replace(new, past=True) if is_new else None


def _is_rewrite(before: WorkloadState, after: WorkloadState) -> bool:
    old, new = before.reservation, after.reservation
    if old is None or new is None:
        return False
    return old is new or (_holding(old) == _holding(new) and abs(new.at - old.at) <= _REWRITE_SECONDS)


def _holding(reservation: facts.QuotaReserved) -> object:
    return reservation.queue, [(pod_set.flavors, pod_set.usage) for pod_set in reservation.assignments]


def _keeps_reservation(
    before: WorkloadState, after: WorkloadState, listed: bool, eviction: facts.Evicted | None
) -> bool:
    if not _is_rewrite(before, after) or (eviction and (eviction.past or before.evicted)):
        return False
    if before.evicted and not after.evicted:
        # A release is a write of its own. If we cannot have missed it, the eviction was overwritten.
        return _tally_rise(before, after) < 0 or not (listed or after.tally.counts)
    return True
