"""Gathers what was recorded around one preemption, for the rules to judge."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product

from ...events.event import Event
from ...events.facts.configuration import QueueReported
from ...events.facts.kueue.state import WorkloadState
from ...events.facts.kueue.workloads import LeftPending, QuotaReserved
from ...rules.kueue.setup import Setup
from ...rules.kueue.verification.evidence import Obstacle, Preemptor
from ...rules.kueue.workloads import RecordedHolding, reported_use
from ..rows import EvictionRow, SpanRow
from .history import KueueHistory, as_held, state_at
from .holders import Holders

# How far Kueue's view of the cluster may be from a watcher's, in seconds and in changes each way.
LAG_SECONDS = 5
_LAG_CHANGES = 8
_MOST_SUSPECTS = 50


class Evidence:
    """What is costly is read only if the rules ask for it."""

    def __init__(self, history: KueueHistory, eviction: EvictionRow, sweep: Holders | None = None) -> None:
        self._history, self._eviction, self._sweep = history, eviction, sweep
        self.victim_uid, self.wording = eviction.uid, eviction.wording
        self.is_observed = not eviction.reconstructed
        self._preemptor_events: list[Event] = (
            history.events_of(eviction.preemptor_uid) if eviction.preemptor_uid else []
        )
        self.fellows = self._same_decision()
        self.version = self.fellows[0].version - 1
        self.setup = history.settings.at(self.version, eviction.time)

    @cached_property
    def holders(self) -> list[RecordedHolding]:
        """Before the decision's first victim was written. After a snapshot, only times are there to go by."""
        eviction = self._eviction
        if not self.is_observed:
            return self._history.holders("time", eviction.time - 1)
        queues, version = self._queues, self.version
        holders = self._sweep.at(version, queues) if self._sweep else self._history.holders_in(queues, version)
        if all(held.uid != eviction.uid for held in holders):  # Its admission was written late.
            spans = [span for span in self._history.spans_of(eviction.uid) if span.held]
            late = [span for span in spans if span.to_version > self.version and self._is_near(span.from_time)]
            holders += [as_held(span)._replace(evicted=False) for span in late[:1]]
        return holders

    @cached_property
    def preemptor(self) -> Preemptor | None:
        eviction = self._eviction
        state = state_at(self._preemptor_events, self.version)
        return self._as_preemptor(eviction.preemptor_uid or "", state) if state else None

    @cached_property
    def preemptor_message(self) -> str:
        """What Kueue told the preemptor just after this decision, if it told it anything new."""
        later = [event for event in self._preemptor_events if event.resource_version > self.version]
        told = (event.fact for event in later if event.resource_version == later[0].resource_version)
        return next((fact.message for fact in told if isinstance(fact, LeftPending)), "")

    @cached_property
    def suspects(self) -> list[Preemptor]:
        """The preemptor. Where Kueue named none, the workloads that were waiting, the likeliest first."""
        if self._eviction.preemptor_uid or not self.is_observed:
            return [self.preemptor] if self.preemptor else []
        waiting = self._history.spans("version", self.version, self.version, "phase = 'waiting'")
        likeliest = sorted(waiting, key=lambda span: (-span.priority, span.created, span.uid))
        heads: dict[tuple[str, str], list[SpanRow]] = {}
        for span in likeliest:
            heads.setdefault((span.namespace, span.local_queue), []).append(span)
        spans = sorted(likeliest, key=lambda span: heads[span.namespace, span.local_queue].index(span))
        states = ((span.uid, self._history.state_of(span.uid, self.version)) for span in spans[:_MOST_SUSPECTS])
        return [found for uid, state in states if state and (found := self._as_preemptor(uid, state))]

    def other_holders(self) -> Iterator[list[RecordedHolding]]:
        """What else Kueue may have seen: it learns of releases late, and of its own admissions early."""
        time = self._eviction.time
        spans = list(self._history.held_in(self._queues, "time", time - LAG_SECONDS - 1, time + LAG_SECONDS))
        spans.sort(key=lambda span: (span.from_version, span.number))
        version = self.version
        edges = sorted({span.to_version for span in spans})
        starts = [version, *[edge - 1 for edge in reversed(edges) if edge <= version][:_LAG_CHANGES]]
        admissions = sorted({s.from_version for s in spans if s.reserved_at == s.from_time and s.phase != "draining"})
        ends = [version, *[each for each in admissions if each > version][:_LAG_CHANGES]]
        windows = sorted(product(enumerate(starts), enumerate(ends)), key=lambda pair: pair[0][0] + pair[1][0])
        views = [*((start, end) for (_, start), (_, end) in windows), *((start, start) for start in starts)]
        # Most workloads are the same in every view.
        spans = [span for span in spans if span.from_version <= ends[-1] and span.to_version > starts[-1]]
        unsure = {s.uid for s in spans if s.from_version > starts[-1] or s.to_version <= version}
        steady = [as_held(s) for s in self._seen([s for s in spans if s.uid not in unsure], version, version)]
        spans = [span for span in spans if span.uid in unsure]
        seen = {frozenset(self._seen(spans, version, version))}
        for view in dict.fromkeys(views):
            if (key := frozenset(held := self._seen(spans, *view))) not in seen:
                seen.add(key)
                yield [*steady, *map(as_held, held)]

    def other_settings(self) -> Iterator[tuple[Setup, Preemptor]]:
        """The queues and the preemptor as they were a moment before, in case Kueue had yet to see an edit."""
        eviction, settings = self._eviction, self._history.settings
        edits = [row.version - 1 for row, _ in settings.changes if self._is_near(row.time)][-_LAG_CHANGES:]
        edits += [event.resource_version - 1 for event in self._preemptor_events[1:] if self._is_near(event.time)]
        for version in sorted({edit for edit in edits if edit < self.version}):
            state = state_at(self._preemptor_events, version)
            if state and (preemptor := self._as_preemptor(eviction.preemptor_uid or "", state)):
                yield settings.at(version, eviction.time), preemptor

    def doubt(self, queues: list[str], use_matters: bool) -> Obstacle | None:
        """Why the recording of these queues is not good enough to raise an alarm on."""
        history = self._history
        if any(gap.from_version <= self.version for gap in history.gaps if gap.to_version >= self.version):
            return "recording-gap"
        reports = {name: history.reports(name, self.version, 3) for name in queues}
        if not any(event.resource_version > self.version for each in reports.values() for event in each):
            return "queues-not-watched"
        if use_matters and any(_error(name, each, self._views) for name, each in reports.items()):
            return "usage-differs"
        return None

    def error(self, queue: str) -> int:
        """Above zero if we count more of the queue's use than its status did around then, below if less."""
        reports = self._history.reports(queue, self.version, 3)
        is_watched = reports and reports[0].resource_version <= self.version < reports[-1].resource_version
        is_off = is_watched and _error(queue, reports, [self.holders])  # The other views are costly, and only excuse.
        return _error(queue, reports, self._views) if is_off else 0

    @cached_property
    def _queues(self) -> dict[str, None]:
        """Those of the victim's tree and the preemptor's. No other bears on the decision."""
        queues = self.setup.forest(self.setup.behaviours(self.wording)[0]).queues
        named = [self._eviction.queue or "", *([self.preemptor.queue] if self.preemptor else [])]
        trees = (node.name for name in named if name in queues for node in queues[name].root.walk() if node.is_queue)
        return dict.fromkeys([*named, *trees])

    @cached_property
    def _views(self) -> list[list[RecordedHolding]]:
        return [self.holders, *self.other_holders()]

    def _is_near(self, time: int) -> bool:
        return abs(time - self._eviction.time) <= LAG_SECONDS

    def _seen(self, spans: list[SpanRow], start: int, end: int) -> list[SpanRow]:
        seen: dict[str, SpanRow] = {}
        for span in spans:
            is_newer_run = span.uid not in seen or span.run > seen[span.uid].run
            if span.from_version <= end and span.to_version > start and is_newer_run:
                seen[span.uid] = span
        seen.pop(self._eviction.preemptor_uid or "", None)
        return list(seen.values())

    def _same_decision(self) -> list[EvictionRow]:
        """Kueue writes a decision's victims together, and the preemptor only afterwards."""
        eviction = self._eviction
        if not eviction.preemptor_uid:
            return [eviction]
        where = "preemptor_uid = ? AND time BETWEEN ? AND ?"
        near = self._history.evictions(where, eviction.preemptor_uid, eviction.time - 1, eviction.time + 1)
        marks = [event.resource_version for event in self._preemptor_events]
        marks += [(row.version + eviction.version) // 2 for row in near if row.uid == eviction.uid and row != eviction]

        def is_apart(row: EvictionRow) -> bool:
            low, high = sorted((row.version, eviction.version))
            return row.uid == eviction.uid or (self.is_observed and any(low < mark < high for mark in marks))

        return [row for row in near if row.id == eviction.id or not is_apart(row)]

    def _as_preemptor(self, uid: str, state: WorkloadState) -> Preemptor | None:
        reserved = (event.fact.queue for event in self._preemptor_events if isinstance(event.fact, QuotaReserved))
        queue = self._eviction.said_queue or self.setup.queue_of(state.identity.namespace, state.terms.local_queue)
        queue = queue or next(reserved, None)
        return Preemptor(uid, state, queue) if queue else None


def _error(queue: str, reports: list[Event], views: list[list[RecordedHolding]]) -> int:
    """Zero if Kueue's status and our own count of a queue's use come near each other. Status lags."""
    theirs = [reported_use(event.fact) for event in reports if isinstance(event.fact, QueueReported)]
    uses = [[held.use for held in view if held.queue == queue] for view in views]
    for key in sorted({key for use in (*theirs, *uses[0]) for key in use}):
        reported = [use.get(key, 0) for use in theirs]
        counted = [sum(use.get(key, 0) for use in view) for view in uses]
        if not reported or min(counted) > max(reported):
            return 1
        if min(reported) > max(counted):
            return -1
    return 0
