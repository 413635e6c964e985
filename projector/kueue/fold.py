"""Folds one workload's events into its row, its spans and its evictions."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import json

from ...events.event import Event, writes
from ...events.facts.base import Deleted
from ...events.facts.kueue import workloads as facts
from ...events.facts.kueue.state import WorkloadState
from ...events.facts.values import Owner
from ...rules.kueue.workloads import counts_against_quota, places_of, use_of
from ..moment import FOREVER
from ..rows import Phase, SpanRow, WorkloadRow, WorkloadRows, pack
from ..settings import Clock
from .evictions import Evictions
from .jobs import with_its_ending, with_its_job

# These leave a workload's standing as it is.
_REMARKS = {
    facts.LeftPending,
    facts.RequestsComputed,
    facts.ChecksChanged,
    facts.OwnersChanged,
    facts.Dispatched,
    facts.DeletionRequested,
    facts.ReadinessChanged,
    facts.EvictionsTallied,
    facts.TopologyAssigned,
}


class WorkloadFold:
    """It can go on with later events, which spares a long-lived workload being folded from its start again."""

    def __init__(self, submission: Event) -> None:
        self._uid = uid = submission.uid
        self._state: WorkloadState | None = None
        self._spans, self._evictions = _Spans(uid), Evictions(uid)
        self._group_owners: list[Owner] = []
        self._reconstructed, self._deleted_version = False, FOREVER
        self.version = submission.resource_version  # of the last event

    def follow(self, events: list[Event], clock: Clock) -> None:
        """The events include superseded ones. Of the others, the very first is the submission."""
        state, spans, evictions = self._state, self._spans, self._evictions
        for write in writes(events):
            self._reconstructed |= write[0].reconstructed
            for event, time in _timed(write, clock):
                fact, before = event.fact, state
                if before is None:
                    assert isinstance(fact, facts.Submitted)
                    state = WorkloadState.start(fact)
                else:
                    state = before.apply(fact)
                    evictions.follow(event, time, before, state)
                if time is not None:
                    spans.follow(event, time, before, state)
                elif type(fact) is facts.TopologyAssigned:
                    spans.place(event, max(event.time, clock(event.resource_version)), state)
                elif type(fact) is facts.OwnersChanged:
                    self._group_owners += fact.group_owners
                if type(fact) is Deleted:
                    self._deleted_version = event.resource_version
        self._state, self.version = state, events[-1].resource_version if events else self.version

    def rows(self) -> WorkloadRows:
        state, spans = self._state, self._spans
        assert state is not None
        row = with_its_job(WorkloadRow.of(self._uid, state.identity), state, self._group_owners)._replace(
            local_queue=state.terms.local_queue,
            queue=spans.last_queue,
            priority=state.priority.priority,
            phase=spans.phase,
            since=spans.since,
            unseen_evictions=self._evictions.unseen(state),
            reconstructed=self._reconstructed,
            deleted_version=self._deleted_version,
        )
        return WorkloadRows(with_its_ending(row, state), spans.rows(), self._evictions.rows)


def phase_of(state: WorkloadState) -> Phase:
    if state.deleted or state.finished:
        return "deleted" if state.deleted else "finished"
    if state.reservation is None:
        is_held = state.requeue.held or state.holds.awaits_replacement_pods or not state.activation.active
        return "held" if is_held else "waiting"
    if state.evicted or not state.activation.active:
        return "draining"
    return "running" if state.admitted else "reserved"


def _timed(write: list[Event], clock: Clock) -> Iterator[tuple[Event, int | None]]:
    """When each event took effect, or None for a remark. No event can be later than one that follows it."""
    times: list[int | None] = []
    latest = FOREVER
    for event in reversed(write):
        if type(event.fact) in _REMARKS:
            times.append(None)
            continue
        is_vague = event.time_source == "inferred" and (not event.reconstructed or type(event.fact) is Deleted)
        latest = min(latest, max(event.time, clock(event.resource_version)) if is_vague else event.time)
        times.append(latest)
    return zip(write, reversed(times), strict=True)


def _pack_places(state: WorkloadState) -> str | None:
    return json.encode(places_of(state)).decode() if state.topology.pod_sets else None


class _Standing(NamedTuple):
    """What stays the same within a span: the last fields of a `SpanRow`, in their order."""

    phase: Phase
    namespace: str
    local_queue: str
    created: int
    priority: int
    boost: int
    run: int
    queue: str | None
    reserved_at: int | None
    held: str | None
    asked: str | None
    placed: str | None
    time_limit: int | None


class _Spans:
    """Begins a new span whenever the workload's standing changes."""

    def __init__(self, uid: str) -> None:
        self._uid = uid
        self._ended: list[SpanRow] = []
        self._standing: _Standing | None = None
        self._from_version = self._run = 0
        self._from_time: int = 0
        self._held: str | None = None
        self._placed: str | None = None
        self.phase: Phase = "unknown"
        self.since = 0
        self.last_queue: str | None = None

    def follow(self, event: Event, time: int, before: WorkloadState | None, state: WorkloadState) -> None:
        fact = event.fact
        if isinstance(fact, facts.QuotaReserved):
            self._run, self.last_queue = self._run + 1, fact.queue
        if isinstance(fact, facts.QuotaReserved | facts.PodsReclaimed | facts.Resized):
            self._held, self._placed = pack(use_of(state)), _pack_places(state)
        # An eviction from a run that nobody saw shows that the workload was not waiting all that time.
        hid_a_run = isinstance(fact, facts.Evicted) and event.reconstructed and before and not before.reservation
        if hid_a_run and self._standing:
            self._standing, self.phase = self._standing._replace(phase="unknown"), "unknown"
        standing = self._standing_in(state)
        if standing != self._standing:
            time = max(time, self._from_time)
            self._ended += self._present(event.resource_version, time)
            self._standing, self._from_version, self._from_time = standing, event.resource_version, time
            if standing.phase != self.phase:
                self.phase, self.since = standing.phase, time

    def place(self, event: Event, time: int, state: WorkloadState) -> None:
        """Places come with a reservation, and then belong to its span. They change later if a node is replaced."""
        self._placed = _pack_places(state)
        if self._standing and event.resource_version == self._from_version:
            self._standing = self._standing_in(state)
        else:
            self.follow(event, time, state, state)

    def rows(self) -> list[SpanRow]:
        return self._ended + self._present(FOREVER, FOREVER)

    def _standing_in(self, state: WorkloadState) -> _Standing:
        phase, reservation = phase_of(state), state.reservation
        return _Standing(
            phase=phase,
            namespace=state.identity.namespace,
            local_queue=state.terms.local_queue,
            created=state.identity.created,
            priority=state.priority.priority,
            boost=state.priority.boost,
            run=self._run,
            queue=reservation.queue if reservation else None,
            reserved_at=reservation.at if reservation else None,
            held=self._held if counts_against_quota(state) else None,
            asked=json.encode(state.size).decode() if phase == "waiting" else None,
            placed=self._placed if counts_against_quota(state) else None,
            time_limit=state.terms.time_limit,
        )

    def _present(self, version: int, time: int) -> list[SpanRow]:
        """The present span, if there is one, were it to end now."""
        has_lasted = version > self._from_version or time > self._from_time
        if has_lasted and self._standing and self._standing.phase not in ("finished", "deleted"):
            extent = self._from_version, version, self._from_time, time
            return [SpanRow(self._uid, len(self._ended), *extent, *self._standing)]
        return []
