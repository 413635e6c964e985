"""Follows one workload's evictions from their start to their outcome."""

from ...events.event import Event
from ...events.facts.base import Deleted
from ...events.facts.kueue import workloads as facts
from ...events.facts.kueue.state import WorkloadState
from ...rules.kueue.workloads import use_of
from ..rows import EvictionRow, eviction_id, pack


class Evictions:
    def __init__(self, uid: str) -> None:
        self._uid = uid
        self.rows: list[EvictionRow] = []
        self._reserved_version = -1
        self._ran_if_only_one: int | None = None  # seconds, if the tally shows that no eviction was missed

    def follow(self, event: Event, time: int | None, before: WorkloadState, after: WorkloadState) -> None:
        fact = event.fact
        if isinstance(fact, facts.QuotaReserved):
            self._reserved_version = event.resource_version
        if isinstance(fact, facts.Evicted):
            self._begin(event, fact, before)
        elif self.rows:
            self.rows[-1] = self._continued(self.rows[-1], event, time, before, after)

    def _begin(self, event: Event, fact: facts.Evicted, state: WorkloadState) -> None:
        # After an eviction that we saw, the reservation that we know is not the one that this one ended.
        reservation = None if fact.past and state.evicted else state.reservation
        if reservation is None and fact.reason in ("Deactivated", "InactiveWorkload") and not event.reconstructed:
            return  # It was only waiting, and Kueue does not count it either.
        preemption = fact.preemption or facts.Preemption()
        row = EvictionRow(
            id=eviction_id(self._uid, fact.at, self.rows),
            uid=self._uid,
            version=event.resource_version,
            time=fact.at,
            reason=fact.reason,
            cause=fact.cause,
            message=fact.message,
            outcome="draining" if reservation and not fact.past and not state.finished else "released",
            reconstructed=event.reconstructed,
            time_is_bound=fact.past,
            queue=reservation.queue if reservation else preemption.victim_queue,
            priority=state.priority.priority,
            preemption_reason=preemption.reason,
            wording=preemption.wording,
            preemptor_uid=preemption.preemptor_uid,
            said_queue=preemption.preemptor_queue,
        )
        if reservation:
            row = _with_its_run(row, state, reservation)
        # Between two lists it may have had other runs. Only Kueue's tally can rule that out.
        is_unsure = event.reconstructed and self._reserved_version != event.resource_version
        self._ran_if_only_one = row.ran_seconds if is_unsure else None
        self.rows.append(row._replace(ran_seconds=None) if is_unsure else row)

    def _continued(
        self, row: EvictionRow, event: Event, time: int | None, before: WorkloadState, after: WorkloadState
    ) -> EvictionRow:
        """The latest eviction, with what this event shows to have come of it."""
        match event.fact:
            case facts.EvictionCleared(erased=True):
                return row._replace(outcome="erased", lost_seconds=0)
            case facts.QuotaReserved(at=at) if row.reserved_again_at is None and row.outcome != "erased":
                return row._replace(reserved_again_at=at, reserved_again_version=event.resource_version)
            case facts.EvictionsTallied(counts=counts) if event.resource_version == row.version:
                return self._with_tally(row, before.tally.counts, counts)
            case facts.QuotaReleased() | facts.Finished() | Deleted() if row.outcome == "draining":
                has_succeeded = after.finished is not None and after.finished.reason == "Succeeded"
                lost_seconds = 0 if has_succeeded else row.lost_seconds
                return row._replace(outcome="released", released_at=time, lost_seconds=lost_seconds)
            case _:
                return row

    def _with_tally(self, row: EvictionRow, before: dict[str, int], after: dict[str, int]) -> EvictionRow:
        """The count that rose with an eviction names its cause, and shows whether it was the only one."""
        risen = (key.partition("/") for key, count in after.items() if count > before.get(key, 0))
        causes = [cause for reason, _, cause in risen if reason == row.reason]
        if len(causes) == 1 and not row.cause:
            row = row._replace(cause=causes[0])
        is_only_one = sum(after.values()) == sum(before.values()) + 1
        return row._replace(ran_seconds=self._ran_if_only_one) if is_only_one and row.ran_seconds is None else row


def _with_its_run(row: EvictionRow, state: WorkloadState, reservation: facts.QuotaReserved) -> EvictionRow:
    """Adds what the workload held, and for how long."""
    # A list may have missed the admission, but the run cannot be older than its reservation.
    if_not_admitted = reservation.at if row.reconstructed else row.time
    started = state.admitted.at if state.admitted else if_not_admitted
    ran = max(0, row.time - started)
    is_sure = state.admitted is not None or not row.reconstructed
    return row._replace(
        held=pack(use_of(state)),
        ran_seconds=ran if is_sure and not row.time_is_bound else None,
        lost_seconds=0 if state.finished else ran,
        was_admitted=(state.admitted is not None) if is_sure else None,
    )
