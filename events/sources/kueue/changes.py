"""Compares two states of a Workload, and says what happened between them.

`listed` means that the later state came from a list, so writes between the two may have been missed.
"""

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
_CAUSES = attrgetter("terms", "priority", "size", "activation", "owners", "computed", "checks")
_EFFECTS = attrgetter("tally", "reclaimed", "readiness", "requeue", "holds", "dispatch", "deletion")
_LIFECYCLE = attrgetter("reservation", "admitted", "eviction", "evicted", "tally")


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
        before = WorkloadState.start(submitted)
        listed = True  # Anything may have happened since its creation.
    changes += _changed_facts(_CAUSES(before), _CAUSES(after))
    if _LIFECYCLE(before) != _LIFECYCLE(after):
        changes += _lifecycle_changes(before, after, listed)
    if after.reservation and _has_new_topology(before, after, changes):
        changes.append(after.topology)
    changes += _changed_facts(_EFFECTS(before), _EFFECTS(after))
    if after.reservation is None and after.pending != before.pending:
        changes.append(after.pending)
    if after.finished and not before.finished:
        changes.append(after.finished)
    elif before.finished and not after.finished:
        changes.append(facts.FinishErased())
    return changes


def _has_new_topology(before: WorkloadState, after: WorkloadState, changes: list[Fact]) -> bool:
    """A release ends a topology assignment, so the same one counts as new after that."""
    was_released = any(isinstance(fact, facts.QuotaReleased) for fact in changes)
    return after.topology != (facts.TopologyAssigned() if was_released else before.topology)


def _changed_facts(before: tuple[Fact | None, ...], after: tuple[Fact | None, ...]) -> list[Fact]:
    if before == after:
        return []
    return [new for old, new in zip(before, after, strict=True) if new is not None and new != old]


def _lifecycle_changes(before: WorkloadState, after: WorkloadState, listed: bool) -> list[Fact]:
    """Reservations and evictions, in the order in which they must have happened."""
    changes: list[Fact] = []
    eviction = _new_eviction(before, after, listed)
    keeps_reservation = _keeps_reservation(before, after, listed, eviction)
    if eviction and eviction.past:
        changes.append(eviction)
    if before.reservation and not keeps_reservation:
        # An eviction with no reservation after it ended the one that we knew, unless that had ended already.
        if eviction and not eviction.past and not after.reservation and not before.evicted:
            changes.append(eviction)
        changes.append(facts.QuotaReleased())
    if before.evicted and not after.evicted:
        changes.append(facts.EvictionCleared(erased=keeps_reservation))
    if after.reservation and not keeps_reservation:
        changes.append(after.reservation)
    if after.admitted and not (keeps_reservation and before.admitted):
        changes.append(after.admitted)
    elif keeps_reservation and before.admitted and not after.admitted:
        changes.append(facts.AdmissionWithdrawn())
    # Any other eviction is of the latest reservation, and so comes last.
    if eviction and not any(fact is eviction for fact in changes):
        changes.append(eviction)
    return changes


def _rise_in_tally(before: WorkloadState, after: WorkloadState) -> int:
    return sum(after.tally.counts.values()) - sum(before.tally.counts.values())


def _new_eviction(before: WorkloadState, after: WorkloadState, listed: bool) -> facts.Evicted | None:
    """The eviction that `after` shows, unless `before` showed the same one."""
    old, new = before.eviction, after.eviction
    if new is None:
        return None
    has_tally = bool(after.tally.counts)
    tally_rose = _rise_in_tally(before, after) > 0
    if after.evicted:
        differs = old is None or (old.at, old.reason, old.message) != (new.at, new.reason, new.message)
        # Without Kueue's tally, a repeat within one second shows only as the condition turning true again.
        turned_true = not before.evicted and not has_tally
        return new if differs or tally_rose or turned_true else None

    # The eviction is over, and only its trace is left.
    if has_tally:
        is_new = tally_rose
    elif old is None:
        is_new = True
    else:
        was_holding = not before.evicted and before.reservation is not None
        lost_reservation = was_holding and not _is_same_reservation(before, after)
        is_new = listed and (old.message != new.message or lost_reservation)
    return replace(new, past=True) if is_new else None


def _is_same_reservation(before: WorkloadState, after: WorkloadState) -> bool:
    old, new = before.reservation, after.reservation
    if old is None or new is None:
        return False
    return old is new or (_quota_held(old) == _quota_held(new) and abs(new.at - old.at) <= _REWRITE_SECONDS)


def _quota_held(reservation: facts.QuotaReserved) -> object:
    return reservation.queue, [(pod_set.flavors, pod_set.usage) for pod_set in reservation.assignments]


def _keeps_reservation(
    before: WorkloadState, after: WorkloadState, listed: bool, eviction: facts.Evicted | None
) -> bool:
    """Whether it held one reservation throughout, and not an equal one again after a release."""
    if not _is_same_reservation(before, after):
        return False
    if eviction and (eviction.past or before.evicted):
        return False  # An eviction has come and gone, so the quota was released in between.
    if before.evicted and not after.evicted:
        # A release is a write of its own. If we cannot have missed it, the eviction was overwritten.
        tally_fell = _rise_in_tally(before, after) < 0
        may_have_missed_release = listed or bool(after.tally.counts)
        return tally_fell or not may_have_missed_release
    return True
