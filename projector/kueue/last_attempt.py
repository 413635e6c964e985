"""Gathers what was recorded around Kueue's last attempt to admit a workload."""

from collections.abc import Iterable
from typing import NamedTuple

from ...events.event import Event
from ...events.facts.kueue import workloads as facts
from ...events.facts.kueue.queues import FlavorConfigured, QuotaConfigured
from ...rules.kueue.quota.ledger import Ledger
from ...rules.kueue.scheduling.requests import uses_topology
from ...rules.kueue.snapshot import Snapshot, snapshot_of
from ...rules.kueue.waiting.witnesses import LastAttempt
from ...rules.kueue.workloads import Demand
from ..moment import LATEST, Moment
from ..rows import SpanRow, unpack
from .history import KueueHistory, as_holding
from .views import LAG_SECONDS

_PATIENCE_SECONDS = 30  # Kueue tries again within about a second of a change, and a busy one within several.
_OWN_EDITS = facts.TermsChanged | facts.PriorityChanged | facts.Resized | facts.PodsReclaimed | facts.ActivationChanged


class _Holders(NamedTuple):
    """Of those that Kueue had before it when it made the attempt."""

    certain: list[SpanRow]
    possible: list[SpanRow]


def last_attempt(history: KueueHistory, demand: Demand, is_first_in_line: bool) -> LastAttempt:
    """Kueue skips a workload if a like one ahead of it has failed, so only the first is sure to be tried again."""
    recording = _Recording(history, demand)
    said, now = recording.said, history.time
    certain, possible = recording.during_the_wait() if said.reconstructed else recording.around_the_write()
    # A list leaves out the workloads that were deleted since, and a skipped workload's message still counts them.
    lacks_some = said.reconstructed and not is_first_in_line
    edits = recording.edit_times()
    lately = recording.holding_between(now - _PATIENCE_SECONDS, now)
    changes = [time for span in lately for time in (span.from_time, span.to_time) if time <= now]
    on_nodes, node_changes = None, set[int]()
    if uses_topology(history.snapshot, demand) and history.snapshot.nodes.recorded:
        on_nodes = recording.snapshot_of(certain), None if lacks_some else recording.snapshot_of(possible)
        node_changes = history.cluster_objects.room_changes(recording.written - LAG_SECONDS, now)
    last_change = max([*edits, *changes, *node_changes, 0 if said.reconstructed else recording.written])
    return LastAttempt(
        emptiest=recording.ledger_of(certain),
        fullest=None if lacks_some else recording.ledger_of(possible),
        has_changed=lacks_some
        or bool(node_changes)
        or not set(certain) == set(possible) == set(recording.holding_now()),
        is_edited=any(not is_first_in_line or now - time <= _PATIENCE_SECONDS for time in edits),
        may_be_reconfigured=said.reconstructed and recording.has_newer_quota_or_flavor(),
        is_settled=now - last_change > _PATIENCE_SECONDS,
        on_nodes=on_nodes,
    )


class _Recording:
    """One workload's wait and its cohort's holders, up to the moment that the question is about."""

    def __init__(self, history: KueueHistory, demand: Demand) -> None:
        self._history = history
        self._version = LATEST.point if history.moment.version is None else history.moment.version
        roots = history.setup.competing_roots(history.snapshot.behaviour, demand.queue)
        self._queues = {node.name: node for root in roots for node in root.walk() if node.is_queue}
        self._tree = {node.name for root in roots for node in root.walk()}
        self._events = [event for event in history.events_of(demand.uid) if event.resource_version <= self._version]
        self.said: Event = next(event for event in reversed(self._events) if isinstance(event.fact, facts.LeftPending))
        self.written = max(self.said.time, history.log.clock(history.stream, self.said.resource_version))
        waits = [span for span in history.spans.of(demand.uid) if not span.queue]
        begun = [span for span in waits if span.from_version <= self.said.resource_version] or waits
        self._joined_version, self._joined_time = (begun[-1].from_version, begun[-1].from_time) if begun else (0, 0)

    def around_the_write(self) -> _Holders:
        """Kueue's view lags, but it sees Workloads change in order. So it had seen all from before this one joined."""
        start, version = self.written - LAG_SECONDS, self.said.resource_version
        near = self.holding_between(start - 1, self.written + LAG_SECONDS)
        possible = [span for span in near if span.to_version > self._joined_version]
        # A workload keeps its quota from one span to the next, as when it is evicted.
        earlier = (span for span in near if span.from_time < start or span.from_version < self._joined_version)
        seen = {(span.uid, span.run, span.held) for span in earlier}
        at_the_write = (span for span in possible if span.from_version <= version < span.to_version)
        return _Holders([span for span in at_the_write if (span.uid, span.run, span.held) in seen], possible)

    def during_the_wait(self) -> _Holders:
        """A list shows the message, but not when during the wait it was written."""
        possible = self.holding_between(self._joined_time - 1, self._history.time)
        certain = [
            span
            for span in self.holding_now()
            if span.from_version < self.said.resource_version or span.from_time < self._joined_time
        ]
        return _Holders(certain, possible)

    def edit_times(self) -> list[int]:
        """Of the changes to the workload and the settings that Kueue may not have seen when it wrote the message."""
        history, said = self._history, self.said
        later = (event for event in self._events if event.resource_version > said.resource_version)
        edits = [(event.resource_version, event.time) for event in later if isinstance(event.fact, _OWN_EDITS)]
        first_versions: dict[tuple[str, str], int] = {}
        for row, _ in history.settings.changes:
            is_new = first_versions.setdefault((row.uid, row.type), row.version) == row.version
            if row.version > said.resource_version:
                # That a list shows a setting at a later resourceVersion is no edit: its status is written all the time.
                is_unseen = row.version <= self._version and not (is_new and said.reconstructed)
            else:
                is_unseen = row.time >= self.written - LAG_SECONDS and not (is_new or said.reconstructed)
            if is_unseen:
                edits.append((row.version, row.time))
        return [max(time, history.log.clock(history.stream, version)) for version, time in edits]

    def has_newer_quota_or_flavor(self) -> bool:
        """Whether one may have been edited during the wait. A list does not always tell when that last happened."""
        return any(
            (not row.backdated or row.time > self._joined_time) and row.version <= self._version
            for row, fact in self._history.settings.changes
            if isinstance(fact, FlavorConfigured) or (isinstance(fact, QuotaConfigured) and fact.name in self._tree)
        )

    def holding_now(self) -> list[SpanRow]:
        moment = self._history.moment
        return self._history.spans.holding_in(self._queues, moment.axis, moment.point, moment.point)

    def holding_between(self, start: int, end: int) -> list[SpanRow]:
        spans = self._history.spans.holding_in(self._queues, "time", start, end)
        return [span for span in spans if span.from_version <= self._version]

    def snapshot_of(self, spans: Iterable[SpanRow]) -> Snapshot:
        """On the nodes of that time. Each place that a workload has had counts."""
        now, said = self._history.snapshot, self.said
        distinct = {(span.uid, span.run, span.placed): span for span in spans}.values()
        holders = (as_holding(span)._replace(uid=f"{span.uid}/{span.number}") for span in distinct)
        nodes = self._history.nodes_at(Moment.after(said.resource_version, self.written))
        return snapshot_of(now.setup, now.behaviour, holders, nodes=nodes if nodes.recorded else now.nodes)

    def ledger_of(self, spans: Iterable[SpanRow]) -> Ledger:
        ledger = Ledger()
        for _, queue, held in {(span.uid, span.queue or "", span.held or "") for span in spans}:
            ledger.add(self._queues[queue], unpack(held))
        return ledger
