"""Gathers what was recorded around one decision to preempt, for the rules to judge."""

from collections import Counter
from collections.abc import Iterator
from operator import itemgetter

from ...events.cached import cached_property
from ...events.event import Event
from ...events.facts.configuration import QueueReported
from ...events.facts.kueue.state import WorkloadState
from ...events.facts.kueue.workloads import LeftPending, QuotaReserved
from ...events.gaps import Gap
from ...rules.kueue.setup import Setup
from ...rules.kueue.verification.evidence import Obstacle, OtherHolders, Preemptor
from ...rules.kueue.verification.snapshots import Snapshots
from ...rules.kueue.waiting.messages import Statement, read_pending
from ...rules.kueue.workloads import RecordedHolding, reported_use
from ..moment import FOREVER, Moment
from ..rows import EvictionRow, SpanRow
from .history import KueueHistory
from .holdings import HoldingsSweep
from .views import LAG_CHANGES, LAG_SECONDS, as_seen_by, other_views

REPORTS_EACH_WAY = 3
_MOST_SUSPECTS = 50
_MOST_OTHER_HEADS = 24


class Evidence:
    """What is costly is read only if the rules ask for it."""

    def __init__(self, history: KueueHistory, eviction: EvictionRow, sweep: HoldingsSweep | None = None) -> None:
        self._history, self._eviction, self._sweep = history, eviction, sweep
        self.wording, self.is_observed = eviction.wording, not eviction.reconstructed
        self._of_preemptor = history.of_workload(eviction.preemptor_uid or "")
        self.fellows = self._same_decision()  # It is one of them itself.
        self.version = self.fellows[0].version - 1  # just before the decision's first victim was written
        self._moment = Moment.after(self.version, eviction.time)
        self.setup = history.settings.at(self._moment)
        self.readings = history.readings_at(self._moment)
        self.nodes = history.nodes_at(self._moment)
        self.snapshots = sweep.snapshots if sweep else Snapshots()

    def is_also_about(self, other: EvictionRow) -> bool:
        """Whether another eviction's evidence would be just the same, as it mostly is for the victims of a decision."""
        own = self._eviction
        if _circumstances(other) != _circumstances(own) or not self._plain_fellows.issuperset((own.id, other.id)):
            return False
        return other.queue == own.queue or self._queues_around(other.queue).keys() == self.queues.keys()

    @cached_property
    def holders(self) -> list[RecordedHolding]:
        """Who held quota just before the decision. If only a list showed it, times are all there is to go by."""
        eviction, history = self._eviction, self._history
        if not self.is_observed:
            return history.holdings_at(Moment.at(eviction.time - 1))
        if any(holding.uid == eviction.uid for holding in self._written_holders):
            return self._written_holders
        spans = [span for span in history.spans.of(eviction.uid) if span.held]  # Its admission was written late.
        late = [span for span in spans if span.to_version > self.version and self._is_near(span.from_time)]
        return [*self._written_holders, *(as_seen_by(span, self.version) for span in late[:1])]

    @cached_property
    def preemptor(self) -> Preemptor | None:
        eviction = self._eviction
        state = self._of_preemptor.state_at(self.version)
        return self._as_preemptor(eviction.preemptor_uid or "", state) if state else None

    @cached_property
    def told_preemptor(self) -> Statement:
        """What Kueue told the preemptor just after this decision, if it told it anything new."""
        return read_pending(self._of_preemptor.message_after(self.version))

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
        in_tree = [span for span in waiting if queues[span] in self.queues]
        strict = {name for name, spec in setup.queues.items() if spec.policy.queueing == "StrictFIFO"}
        heads: list[tuple[int, Preemptor]] = []
        for span in _heads_first(in_tree)[:_MOST_SUSPECTS]:
            queue, of_head = queues[span], history.of_workload(span.uid)
            if span.uid != self._eviction.preemptor_uid and (state := of_head.state_at(self.version)):
                stays_head = queue in strict or self._has_preempted_lately(span.uid)
                strict.discard(queue)
                head = Preemptor(span.uid, state, queue, history.running_slice(state, queue, self.version))
                heads.append((0 if stays_head else _distance_to_attempt(of_head.events, self.version), head))
        return [head for _, head in sorted(heads, key=itemgetter(0))[:_MOST_OTHER_HEADS]]

    def other_holders(self) -> Iterator[OtherHolders]:
        """What else Kueue may have seen, the nearest to what was recorded first."""
        yield from other_views(self._spans_around, self.version, self._eviction.time, self._eviction.preemptor_uid)

    def queues_held_in(self, uid: str) -> set[str]:
        return {span.queue for span in self._spans_around if span.uid == uid and span.queue}

    def other_settings(self) -> Iterator[tuple[Setup, Preemptor]]:
        """The queues and the preemptor as they were a moment before, in case Kueue had yet to see an edit."""
        eviction, settings = self._eviction, self._history.settings
        edits = [row.version - 1 for row, _ in settings.changes if self._is_near(row.time)][-LAG_CHANGES:]
        edits += [event.resource_version - 1 for event in self._of_preemptor.events[1:] if self._is_near(event.time)]
        for version in sorted({edit for edit in edits if edit < self.version}):
            state = self._of_preemptor.state_at(version)
            if state and (preemptor := self._as_preemptor(eviction.preemptor_uid or "", state)):
                yield settings.at(Moment.after(version, eviction.time)), preemptor

    def doubt(self, queues: list[str], use_matters: bool) -> Obstacle | None:
        """Why the recording of these queues is not good enough to raise an alarm on."""
        history = self._history
        if any(map(self._lies_in, history.gaps.open)):
            return "recording-gap"
        reports = {name: history.reports(name, self.version, REPORTS_EACH_WAY) for name in queues}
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
        reports = self._history.reports(queue, self.version, REPORTS_EACH_WAY)
        is_watched = reports and reports[0].resource_version <= self.version < reports[-1].resource_version
        is_off = is_watched and _error(queue, reports, [self.holders])  # The other views are costly, and only excuse.
        return _error(queue, reports, self._views) if is_off else 0

    @cached_property
    def queues(self) -> dict[str, None]:
        """Those of the victim's tree and the preemptor's, and any that share their nodes. No other bears on it."""
        return self._queues_around(self._eviction.queue)

    def _queues_around(self, victims_queue: str | None) -> dict[str, None]:
        behaviour = self.setup.behaviours(self.wording)[0]
        queues = self.setup.forest(behaviour).queues
        named = [victims_queue or "", *([self.preemptor.queue] if self.preemptor else [])]
        roots = dict.fromkeys(
            root for name in named if name in queues for root in self.setup.competing_roots(behaviour, queues[name])
        )
        trees = (node.name for root in roots for node in root.walk() if node.is_queue)
        return dict.fromkeys([*named, *trees])

    @cached_property
    def _views(self) -> list[list[RecordedHolding]]:
        return [self.holders, *(other.holders for other in self.other_holders())]

    @cached_property
    def _written_holders(self) -> list[RecordedHolding]:
        if self._sweep:
            return self._sweep.at(self.version, self.queues)
        return self._history.holdings_in(self.queues, Moment.after(self.version))

    @cached_property
    def _spans_around(self) -> list[SpanRow]:
        time = self._eviction.time
        return self._history.spans.holding_in(self.queues, "time", time - LAG_SECONDS - 1, time + LAG_SECONDS)

    @cached_property
    def _near(self) -> list[EvictionRow]:
        """The evictions for the same preemptor, within a second."""
        eviction = self._eviction
        if not eviction.preemptor_uid:
            return [eviction]
        return self._history.evictions.made_for_between(eviction.preemptor_uid, eviction.time - 1, eviction.time + 1)

    @cached_property
    def _plain_fellows(self) -> set[str]:
        """The ids of those whose victim was evicted only once around then, and after its admission was written."""
        if not self.is_observed:
            return set()
        evicted, holding = Counter(row.uid for row in self._near), {holder.uid for holder in self._written_holders}
        return {row.id for row in self.fellows if evicted[row.uid] == 1 and row.uid in holding}

    def _has_preempted_lately(self, uid: str) -> bool:
        time = self._eviction.time
        near = self._history.evictions.made_for_between(uid, time - LAG_SECONDS, time)
        return any(row.version <= self.version for row in near)

    def _is_near(self, time: int) -> bool:
        return abs(time - self._eviction.time) <= LAG_SECONDS

    def _same_decision(self) -> list[EvictionRow]:
        """Kueue writes a decision's victims together, and the preemptor only afterwards."""
        eviction, near = self._eviction, self._near
        if len(near) == 1:
            return near
        # A write of the preemptor divides two decisions. So does some point between two evictions of one victim.
        dividers = [
            (row.version + eviction.version) // 2 for row in near if row.uid == eviction.uid and row != eviction
        ]

        def is_apart(row: EvictionRow) -> bool:
            low, high = sorted((row.version, eviction.version))
            is_divided = self._of_preemptor.was_written_between(low, high) or any(low < at < high for at in dividers)
            return row.uid == eviction.uid or (self.is_observed and is_divided)

        together = [row for row in near if row.id == eviction.id or not is_apart(row)]
        # The write between two decisions can be lost. The next one still says how many victims the last had at most.
        count = read_pending(self._of_preemptor.message_after(together[-1].version)).victims
        if self.is_observed and 0 < count < len(together):
            return together[-count:] if eviction.id in {row.id for row in together[-count:]} else together[:-count]
        return together

    def _as_preemptor(self, uid: str, state: WorkloadState) -> Preemptor | None:
        reserved = (event.fact.queue for event in self._of_preemptor.events if isinstance(event.fact, QuotaReserved))
        queue = self._eviction.said_queue or self.setup.queue_of(state.identity.namespace, state.terms.local_queue)
        queue = queue or next(reserved, None)
        return Preemptor(uid, state, queue, self._history.running_slice(state, queue, self.version)) if queue else None


def _circumstances(eviction: EvictionRow) -> tuple[object, ...]:
    return eviction.preemptor_uid, eviction.time, eviction.reconstructed, eviction.wording, eviction.said_queue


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
