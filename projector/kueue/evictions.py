"""Follows one workload's evictions from their start to their outcome."""

from collections import Counter

from ...events.event import Event
from ...events.facts.base import Deleted
from ...events.facts.kueue import workloads as facts
from ...events.facts.kueue.state import WorkloadState
from ...rules.kueue.workloads import use_of
from ..rows import EvictionRow, id_of_repeat, pack
from .checks import Checks

DEACTIVATIONS = "Deactivated", "InactiveWorkload"


class Evictions:
    def __init__(self, uid: str) -> None:
        self._uid = uid
        self.rows: list[EvictionRow] = []
        self._count_by_time = Counter[int]()
        self._checks = Checks()
        self._reserved_version = -1
        self._admitted_at: int | None = None  # in the present reservation, even if that was withdrawn since
        self._ran_if_only_one: int | None = None  # seconds, if the tally shows that no eviction was missed
        self._only_waiting_version = -1  # of the latest write that deactivated it while it waited
        self._tallied_while_waiting = 0

    def follow(self, event: Event, time: int | None, before: WorkloadState, after: WorkloadState) -> None:
        match event.fact:
            case facts.Evicted() as fact:
                return self._begin(event, fact, before)
            case facts.QuotaReserved():
                self._reserved_version, self._admitted_at = event.resource_version, None
            case facts.Admitted(at=at):
                self._admitted_at = at
            case facts.ChecksChanged() | facts.Dispatched():
                self._checks.follow(after)
            case facts.EvictionsTallied(counts=counts) if event.resource_version == self._only_waiting_version:
                self._tallied_while_waiting += _deactivations(counts) > _deactivations(before.tally.counts)
            case _:
                pass
        if self.rows:
            self.rows[-1] = self._continued(self.rows[-1], event, time, before, after)

    def unseen(self, state: WorkloadState) -> int:
        """How many evictions Kueue has counted that would have a row, had they been recorded."""
        tally = state.tally.counts
        counted = sum(count for key, count in tally.items() if not _is_echo(state, *key.split("/", 1)))
        return max(0, counted - self._tallied_while_waiting - len(self.rows))

    def _begin(self, event: Event, fact: facts.Evicted, state: WorkloadState) -> None:
        if _is_echo(state, fact.reason, fact.cause):
            return
        # After an eviction that we saw, the reservation that we know is not the one that this one ended.
        reservation = None if fact.past and state.evicted else state.reservation
        was_waiting = reservation is None and (fact.stage == "waiting" or not event.reconstructed)
        if was_waiting and fact.reason in DEACTIVATIONS:
            self._only_waiting_version = event.resource_version
            return  # It lost nothing, and Kueue's metrics do not count it either.
        preemption = fact.preemption or facts.Preemption()
        row = EvictionRow(
            id=id_of_repeat(self._uid, fact.at, self._count_by_time[fact.at]),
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
        self._count_by_time[fact.at] += 1
        row = self._checks.added_to(row)
        if reservation:
            row = _with_its_run(row, state, reservation, self._admitted_at)
        if fact.stage and not row.was_admitted:
            row = row._replace(was_admitted=False, lost_seconds=0)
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
            case facts.Dispatched() if event.resource_version == row.version and _is_unexplained_retry(row):
                return row._replace(remote="lost-on-worker")
            case facts.QuotaReleased() | facts.Finished() | Deleted() if row.outcome == "draining":
                has_succeeded = after.finished is not None and after.finished.reason == "Succeeded"
                lost_seconds = 0 if has_succeeded and not _is_of_plain_pods(after) else row.lost_seconds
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


def _is_echo(state: WorkloadState, reason: str, cause: str) -> bool:
    """Under concurrent admission, a job is a parent Workload with a variant for each flavor, and one stop evicts both.

    It counts for the one that Kueue decided it on. The parent has the pods and the job's own switch, and the variant
    has the quota and the checks.
    """
    is_parents = reason == "PodsReadyTimeout" or (reason in DEACTIVATIONS and cause != "AdmissionCheck")
    return ("variant" if is_parents else "variant-parent") in state.terms.features


def _deactivations(tally: dict[str, int]) -> int:
    return sum(count for key, count in tally.items() if key.startswith(DEACTIVATIONS))


def _is_unexplained_retry(row: EvictionRow) -> bool:
    """Before v0.18, what the check said is gone once the Workload has been evicted."""
    is_unheard = row.reconstructed and not any(row.said_by_checks.values())
    return row.reason == "AdmissionCheck" and is_unheard


def _is_of_plain_pods(state: WorkloadState) -> bool:
    """Kueue stops these by deleting them. One that exits with 0 on the signal has not done its work."""
    owner = state.identity.owner
    return owner is not None and owner.kind in ("Pod", "PodGroup")


def _with_its_run(
    row: EvictionRow, state: WorkloadState, reservation: facts.QuotaReserved, admitted_at: int | None
) -> EvictionRow:
    """Adds what the workload held, and for how long."""
    # A list may have missed the admission, but the run cannot be older than its reservation.
    if_not_admitted = reservation.at if row.reconstructed else row.time
    ran = max(0, row.time - (if_not_admitted if admitted_at is None else admitted_at))
    is_sure = admitted_at is not None or not row.reconstructed
    return row._replace(
        held=pack(use_of(state)),
        ran_seconds=ran if is_sure and not row.time_is_bound else None,
        lost_seconds=0 if state.finished else ran,
        was_admitted=(admitted_at is not None) if is_sure else None,
    )
