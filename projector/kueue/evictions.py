"""Follows one workload's evictions from their start to their outcome, and adds what Events announced."""

from collections.abc import Iterable

from ...events.event import Event
from ...events.facts.base import Deleted
from ...events.facts.kueue import workloads as facts
from ...events.facts.kueue.state import WorkloadState
from ...rules.kueue.workloads import use_of
from ..rows import EvictionRow, eviction_id, pack

_SAME_MOMENT = 2  # seconds between an eviction and the Event about it


class Evictions:
    def __init__(self, uid: str) -> None:
        self._uid = uid
        self.rows: list[EvictionRow] = []
        self._reserved_in = -1  # a resourceVersion
        self._ran_if_only_one: int | None = None

    def follow(self, event: Event, time: int | None, before: WorkloadState, after: WorkloadState) -> None:
        fact = event.fact
        if isinstance(fact, facts.QuotaReserved):
            self._reserved_in = event.resource_version
        if isinstance(fact, facts.Evicted):
            self._begin(event, fact, before)
        elif self.rows and (update := self._update(self.rows[-1], event, time, before, after)):
            self.rows[-1] = self.rows[-1]._replace(**update)  # pyright: ignore[reportArgumentType]

    def _begin(self, event: Event, fact: facts.Evicted, state: WorkloadState) -> None:
        # After an eviction that we saw, the reservation that we know is not the one that this one ended.
        reservation = None if fact.past and state.evicted else state.reservation
        if reservation is None and fact.reason in ("Deactivated", "InactiveWorkload") and not event.reconstructed:
            return  # It was only waiting, and Kueue does not count it either.
        said = fact.preemption or facts.Preemption()
        row = EvictionRow(
            eviction_id(self._uid, fact.at, self.rows),
            self._uid,
            event.resource_version,
            fact.at,
            fact.reason,
            fact.cause,
            fact.message,
            outcome="draining" if reservation and not fact.past and not state.finished else "released",
            reconstructed=event.reconstructed,
            time_is_bound=fact.past,
            queue=reservation.queue if reservation else _last(said.victim_path),
            priority=state.priority.priority,
            preemption_reason=said.reason,
            wording=said.wording,
            preemptor_uid=said.preemptor_uid,
            said_queue=_last(said.preemptor_path),
        )
        if reservation:
            # A list may have missed the admission, but the run cannot be older than its reservation.
            start = state.admitted.at if state.admitted else reservation.at if event.reconstructed else fact.at
            ran = max(0, fact.at - start)
            is_sure = state.admitted is not None or not event.reconstructed
            row = row._replace(
                held=pack(use_of(state)),
                ran_seconds=ran if is_sure and not fact.past else None,
                lost_seconds=0 if state.finished else ran,
                was_admitted=state.admitted is not None if is_sure else None,
            )
        # Between two lists it may have had other runs. Only Kueue's tally can rule that out.
        is_unsure = event.reconstructed and self._reserved_in != event.resource_version
        self._ran_if_only_one = row.ran_seconds if is_unsure else None
        if is_unsure:
            row = row._replace(ran_seconds=None)
        self.rows.append(row)

    def _update(
        self, row: EvictionRow, event: Event, time: int | None, before: WorkloadState, after: WorkloadState
    ) -> dict[str, object] | None:
        fact = event.fact
        if isinstance(fact, facts.EvictionCleared):
            return {"outcome": "erased", "lost_seconds": 0} if fact.erased else None
        if isinstance(fact, facts.QuotaReserved):
            if row.reserved_again_at is None and row.outcome != "erased":
                return {"reserved_again_at": fact.at, "reserved_again_version": event.resource_version}
        elif isinstance(fact, facts.EvictionsTallied):
            if event.resource_version == row.version:
                risen = (key for key, count in fact.counts.items() if count > before.tally.counts.get(key, 0))
                causes = [key.partition("/")[2] for key in risen if key.startswith(row.reason + "/")]
                is_only_one = sum(fact.counts.values()) == sum(before.tally.counts.values()) + 1
                return {
                    "cause": causes[0] if len(causes) == 1 and not row.cause else row.cause,
                    "ran_seconds": self._ran_if_only_one
                    if is_only_one and row.ran_seconds is None
                    else row.ran_seconds,
                }
        elif row.outcome == "draining" and isinstance(fact, facts.QuotaReleased | facts.Finished | Deleted):
            completed = after.finished is not None and after.finished.reason == "Succeeded"
            return {"outcome": "released", "released_at": time, **({"lost_seconds": 0} if completed else {})}
        return None


def with_announcements(uid: str, rows: list[EvictionRow], announcements: Iterable[Event]) -> list[EvictionRow]:
    """An Event fills in what a preemption's row lacks. One that matches no row proves a preemption."""
    rows = rows.copy()
    for event in announcements:
        said = event.fact
        assert isinstance(said, facts.PreemptionAnnounced)
        matching = [index for index, row in enumerate(rows) if _is_about(said, row)]
        if not matching:
            matching = [len(rows)]
            key = eviction_id(uid, said.at, rows)
            rows.append(EvictionRow(key, uid, event.resource_version, said.at, "Preempted", reconstructed=True))
        _, index = min((abs(rows[index].time - said.at), index) for index in matching)
        rows[index] = _filled_in(uid, rows[index], said, rows[:index])
    return sorted(rows, key=lambda row: (row.time, row.version))


def _is_about(said: facts.PreemptionAnnounced, row: EvictionRow) -> bool:
    named = {said.preemption.preemptor_uid, row.preemptor_uid} - {None}
    in_time = abs(row.time - said.at) <= _SAME_MOMENT or (row.time_is_bound and said.at <= row.time)
    return row.reason == "Preempted" and len(named) <= 1 and in_time


def _filled_in(uid: str, row: EvictionRow, said: facts.PreemptionAnnounced, earlier: list[EvictionRow]) -> EvictionRow:
    preemption = said.preemption
    if row.time_is_bound:
        row = row._replace(id=eviction_id(uid, said.at, earlier), time=said.at, time_is_bound=False)
    return row._replace(
        message=row.message or said.message,
        queue=row.queue or said.victim_queue or _last(preemption.victim_path),
        priority=said.victim_priority if row.reconstructed and said.victim_priority is not None else row.priority,
        preemption_reason=row.preemption_reason or preemption.reason,
        wording=row.wording or preemption.wording,
        preemptor_uid=row.preemptor_uid or preemption.preemptor_uid,
        said_queue=row.said_queue or _last(preemption.preemptor_path),
        said_namespace=row.said_namespace or said.preemptor_namespace,
        said_name=row.said_name or said.preemptor_name,
        said_priority=said.preemptor_priority if row.said_priority is None else row.said_priority,
    )


def _last(path: tuple[str, ...]) -> str | None:
    return path[-1] if path else None
