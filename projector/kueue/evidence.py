"""Gathers what was recorded around one preemption, for the rules to judge."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from operator import itemgetter

from ...events.event import Event
from ...events.facts.configuration import QueueReported
from ...events.facts.kueue.state import WorkloadState
from ...events.facts.kueue.workloads import LeftPending, QuotaReserved, ReadinessChanged
from ...events.gaps import Gap
from ...rules.kueue.setup import Setup
from ...rules.kueue.verification.evidence import Obstacle, OtherHolders, Preemptor
from ...rules.kueue.waiting.messages import read_pending
from ...rules.kueue.workloads import RecordedHolding, reported_use
from ..moment import FOREVER, Moment
from ..rows import EvictionRow, SpanRow
from .history import KueueHistory, state_at
from .holdings import HoldingsSweep
from .views import LAG_CHANGES, LAG_SECONDS, as_seen_by, other_views

_REPORTS_EACH_WAY = 3
_MOST_SUSPECTS = 50
_MOST_OTHER_HEADS = 24


class Evidence:
    """What is costly is read only if the rules ask for it."""

    def __init__(self, history: KueueHistory, eviction: EvictionRow, sweep: HoldingsSweep | None = None) -> None:
        self._history, self._eviction, self._sweep = history, eviction, sweep
        self.victim_uid, self.wording = eviction.uid, eviction.wording
        self.is_observed = not eviction.reconstructed
        self._preemptor_events: list[Event] = (
            history.events_of(eviction.preemptor_uid) if eviction.preemptor_uid else []
        )
        # The job's own controller writes PodsReady, at any time.
        self._by_the_scheduler = [event for event in self._preemptor_events if type(event.fact) is not ReadinessChanged]
        self.fellows = self._same_decision()  # It is one of them itself.
        self.version = self.fellows[0].version - 1  # just before the decision's first victim was written
        self._moment = Moment.after(self.version, eviction.time)
        self.setup = history.settings.at(self._moment)
        self.readings = history.readings_at(self._moment)
        self.nodes = history.nodes_at(self._moment)

    @cached_property
    def holders(self) -> list[RecordedHolding]:
        """Who held quota just before the decision. If only a list showed it, times are all there is to go by."""
        eviction, history = self._eviction, self._history
        if not self.is_observed:
            return history.holdings_at(Moment.at(eviction.time - 1))
        if self._sweep:
            holders = self._sweep.at(self.version, self._queues)
        else:
            holders = history.holdings_in(self._queues, Moment.after(self.version))
        if all(holding.uid != eviction.uid for holding in holders):  # Its admission was written late.
            spans = [span for span in history.spans.of(eviction.uid) if span.held]
            late = [span for span in spans if span.to_version > self.version and self._is_near(span.from_time)]
            holders += [as_seen_by(span, self.version) for span in late[:1]]
        return holders

    @cached_property
    def preemptor(self) -> Preemptor | None:
        eviction = self._eviction
        state = state_at(self._preemptor_events, self.version)
        return self._as_preemptor(eviction.preemptor_uid or "", state) if state else None

    @cached_property
    def preemptor_message(self) -> str:
        """What Kueue told the preemptor just after this decision, if it told it anything new."""
        return self._message_after(self.version)

    @cached_property
    def suspects(self) -> list[Preemptor]:
        """The preemptor. Where Kueue named none, the workloads that were waiting, the likeliest first."""
        if self._eviction.preemptor_uid or not self.is_observed:
            return [self.preemptor] if self.preemptor else []
        waiting = self._history.spans.at(Moment.after(self.version), "waiting")
        suspects: list[Preemptor] = []
        for span in _heads_first(waiting)[:_MOST_SUSPECTS]:
            state = self._history.state_of(span.uid, self.version)
            if state and (suspect := self._as_preemptor(span.uid, state)):
                suspects.append(suspect)
        return suspects

    @cached_property
    def other_heads(self) -> list[Preemptor]:
        """The workloads of the tree that Kueue may have tried in the same cycle, the likeliest first.

        It writes to most heads just after the cycle. Those that it tries again and again have nothing new to be told.
        """
        history, setup = self._history, self.setup
        time = self._eviction.time
        lately = history.spans.during("time", time - 1, time, "waiting")  # One may have been admitted in that cycle.
        waiting = {span.uid: span for span in lately if span.from_version <= self.version}.values()
        queues = {span: setup.queue_of(span.namespace, span.local_queue) or "" for span in waiting}
        in_tree = [span for span in waiting if queues[span] in self._queues]
        strict = {name for name, spec in setup.queues.items() if spec.policy.queueing == "StrictFIFO"}
        heads: list[tuple[int, Preemptor]] = []
        for span in _heads_first(in_tree)[:_MOST_SUSPECTS]:
            queue, events = queues[span], history.events_of(span.uid)
            if span.uid != self._eviction.preemptor_uid and (state := state_at(events, self.version)):
                stays_head = queue in strict or self._has_preempted_lately(span.uid)
                strict.discard(queue)
                head = Preemptor(span.uid, state, queue, history.running_slice(state, queue, self.version))
                heads.append((0 if stays_head else _distance_to_attempt(events, self.version), head))
        return [head for _, head in sorted(heads, key=itemgetter(0))[:_MOST_OTHER_HEADS]]

    def other_holders(self) -> Iterator[OtherHolders]:
        """What else Kueue may have seen, the nearest to what was recorded first."""
        time = self._eviction.time
        spans = self._history.spans.holding_in(self._queues, "time", time - LAG_SECONDS - 1, time + LAG_SECONDS)
        yield from other_views(spans, self.version, time, self._eviction.preemptor_uid)

    def other_settings(self) -> Iterator[tuple[Setup, Preemptor]]:
        """The queues and the preemptor as they were a moment before, in case Kueue had yet to see an edit."""
        eviction, settings = self._eviction, self._history.settings
        edits = [row.version - 1 for row, _ in settings.changes if self._is_near(row.time)][-LAG_CHANGES:]
        edits += [event.resource_version - 1 for event in self._preemptor_events[1:] if self._is_near(event.time)]
        for version in sorted({edit for edit in edits if edit < self.version}):
            state = state_at(self._preemptor_events, version)
            if state and (preemptor := self._as_preemptor(eviction.preemptor_uid or "", state)):
                yield settings.at(Moment.after(version, eviction.time)), preemptor

    def doubt(self, queues: list[str], use_matters: bool) -> Obstacle | None:
        """Why the recording of these queues is not good enough to raise an alarm on."""
        history = self._history
        if any(map(self._lies_in, history.gaps.open)):
            return "recording-gap"
        reports = {name: history.reports(name, self.version, _REPORTS_EACH_WAY) for name in queues}
        if not any(event.resource_version > self.version for of_queue in reports.values() for event in of_queue):
            return "queues-not-watched"
        if use_matters and any(_error(name, reports[name], self._views) for name in reports):
            return "usage-differs"
        return None

    def _lies_in(self, gap: Gap) -> bool:
        """A quiet kind's gap begins at the resourceVersion of its last change, which may be long before its time."""
        eviction = self._eviction
        is_before = gap.last_write is not None and not eviction.reconstructed and eviction.time < gap.from_time
        return gap.from_version <= self.version <= gap.to_version and not is_before

    def error(self, queue: str) -> int:
        """Above zero if we count more of the queue's use than its status did around then, below if less."""
        reports = self._history.reports(queue, self.version, _REPORTS_EACH_WAY)
        is_watched = reports and reports[0].resource_version <= self.version < reports[-1].resource_version
        is_off = is_watched and _error(queue, reports, [self.holders])  # The other views are costly, and only excuse.
        return _error(queue, reports, self._views) if is_off else 0

    @cached_property
    def _queues(self) -> dict[str, None]:
        """Those of the victim's tree and the preemptor's, and any that share their nodes. No other bears on it."""
        behaviour = self.setup.behaviours(self.wording)[0]
        queues = self.setup.forest(behaviour).queues
        named = [self._eviction.queue or "", *([self.preemptor.queue] if self.preemptor else [])]
        roots = (
            root for name in named if name in queues for root in self.setup.competing_roots(behaviour, queues[name])
        )
        trees = (node.name for root in roots for node in root.walk() if node.is_queue)
        return dict.fromkeys([*named, *trees])

    @cached_property
    def _views(self) -> list[list[RecordedHolding]]:
        return [self.holders, *(other.holders for other in self.other_holders())]

    def _message_after(self, version: int) -> str:
        later = [event for event in self._by_the_scheduler if event.resource_version > version]
        next_write = (event.fact for event in later if event.resource_version == later[0].resource_version)
        return next((fact.message for fact in next_write if isinstance(fact, LeftPending)), "")

    def _has_preempted_lately(self, uid: str) -> bool:
        time = self._eviction.time
        near = self._history.evictions.made_for_between(uid, time - LAG_SECONDS, time)
        return any(row.version <= self.version for row in near)

    def _is_near(self, time: int) -> bool:
        return abs(time - self._eviction.time) <= LAG_SECONDS

    def _same_decision(self) -> list[EvictionRow]:
        """Kueue writes a decision's victims together, and the preemptor only afterwards."""
        eviction = self._eviction
        if not eviction.preemptor_uid:
            return [eviction]
        near = self._history.evictions.made_for_between(eviction.preemptor_uid, eviction.time - 1, eviction.time + 1)
        # A write of the preemptor divides two decisions. So does some point between two evictions of one victim.
        repeats = (row for row in near if row.uid == eviction.uid and row != eviction)
        dividers = [event.resource_version for event in self._by_the_scheduler]
        dividers += [(row.version + eviction.version) // 2 for row in repeats]

        def is_apart(row: EvictionRow) -> bool:
            low, high = sorted((row.version, eviction.version))
            return row.uid == eviction.uid or (self.is_observed and any(low < divider < high for divider in dividers))

        together = [row for row in near if row.id == eviction.id or not is_apart(row)]
        # The write between two decisions can be lost. The next one still says how many victims the last had at most.
        count = read_pending(self._message_after(together[-1].version)).victims
        if self.is_observed and 0 < count < len(together):
            return together[-count:] if eviction.id in {row.id for row in together[-count:]} else together[:-count]
        return together

    def _as_preemptor(self, uid: str, state: WorkloadState) -> Preemptor | None:
        reserved = (event.fact.queue for event in self._preemptor_events if isinstance(event.fact, QuotaReserved))
        queue = self._eviction.said_queue or self.setup.queue_of(state.identity.namespace, state.terms.local_queue)
        queue = queue or next(reserved, None)
        return Preemptor(uid, state, queue, self._history.running_slice(state, queue, self.version)) if queue else None


def _distance_to_attempt(events: list[Event], version: int) -> int:
    """How many resourceVersions away Kueue wrote the outcome of trying this workload."""
    written = (event.resource_version for event in events if isinstance(event.fact, LeftPending | QuotaReserved))
    return min((abs(other - version) for other in written), default=FOREVER)


def _heads_first(waiting: list[SpanRow]) -> list[SpanRow]:
    """The head of each LocalQueue, then the second of each, and so on."""
    lengths = Counter[tuple[str, str]]()
    places: dict[SpanRow, int] = {}
    for span in sorted(waiting, key=lambda span: (-span.priority, span.created, span.uid)):
        places[span] = lengths[span.namespace, span.local_queue]
        lengths[span.namespace, span.local_queue] += 1
    return sorted(places, key=lambda span: places[span])


def _error(queue: str, reports: list[Event], views: list[list[RecordedHolding]]) -> int:
    """Zero if Kueue's status and our own count of a queue's use come near each other. Status lags."""
    theirs = [reported_use(event.fact) for event in reports if isinstance(event.fact, QueueReported)]
    uses = [[holding.use for holding in view if holding.queue == queue] for view in views]
    for key in sorted({key for use in (*theirs, *uses[0]) for key in use}):
        reported = [use.get(key, 0) for use in theirs]
        counted = [sum(use.get(key, 0) for use in view) for view in uses]
        if not reported or min(counted) > max(reported):
            return 1
        if min(reported) > max(counted):
            return -1
    return 0
