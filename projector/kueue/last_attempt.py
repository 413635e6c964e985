"""Gathers what was recorded around Kueue's last attempt to admit a workload."""

from collections.abc import Iterable

from ...events.event import Event
from ...events.facts.kueue import workloads as facts
from ...rules.kueue.quota.ledger import Ledger
from ...rules.kueue.waiting.witnesses import LastAttempt
from ...rules.kueue.workloads import Demand
from ..moment import FOREVER
from ..rows import SpanRow, unpack
from .history import KueueHistory
from .views import LAG_SECONDS

_PATIENCE_SECONDS = 30  # Kueue tries again within about a second of a change, and a busy one within several.
_OWN_EDITS = facts.TermsChanged | facts.PriorityChanged | facts.Resized | facts.PodsReclaimed | facts.ActivationChanged


def last_attempt(history: KueueHistory, demand: Demand, is_first_in_line: bool) -> LastAttempt:
    """Kueue skips a workload if a like one ahead of it has failed, so only the first is sure to be tried again."""
    version = FOREVER - 1 if history.moment.version is None else history.moment.version
    now = history.time
    events = [event for event in history.events_of(demand.uid) if event.resource_version <= version]
    said = next(event for event in reversed(events) if isinstance(event.fact, facts.LeftPending))
    queues = {node.name: node for node in demand.queue.root.walk() if node.is_queue}

    def holding_between(start: int, end: int) -> list[SpanRow]:
        return [span for span in history.spans.holding_in(queues, "time", start, end) if span.from_version <= version]

    def ledger_of(spans: Iterable[SpanRow]) -> Ledger:
        ledger = Ledger()
        for _, queue, held in {(span.uid, span.queue or "", span.held or "") for span in spans}:
            ledger.add(queues[queue], unpack(held))
        return ledger

    if said.reconstructed:  # A list shows the message, but not when during the wait it was written.
        start, end = _start_of_wait(history, demand.uid, said), now
        possible = holding_between(start - 1, end)
        earlier = [span for span in possible if span.from_version < said.resource_version or span.from_time < start]
        certain = [span for span in earlier if span.to_version > version]
    else:
        written = max(said.time, history.log.clock(history.stream, said.resource_version))
        start, end = written - LAG_SECONDS, written + LAG_SECONDS
        possible = holding_between(start - 1, end)
        certain = _held_throughout(possible, start, said.resource_version)
    present = history.spans.holding_in(queues, history.moment.axis, history.moment.point, history.moment.point)
    edits = _edit_times(history, events, said, start, version)
    lately = holding_between(now - _PATIENCE_SECONDS, now)
    changes = [*edits, *(time for span in lately for time in (span.from_time, span.to_time) if time <= now)]
    last_change = max([*changes, 0 if said.reconstructed else start + LAG_SECONDS])
    is_settled = now - last_change > _PATIENCE_SECONDS
    return LastAttempt(
        emptiest=ledger_of(certain),
        fullest=None if said.reconstructed and not is_first_in_line else ledger_of(possible),
        has_changed=not set(certain) == set(possible) == set(present) or (said.reconstructed and not is_first_in_line),
        is_edited=any(not is_first_in_line or now - time <= _PATIENCE_SECONDS for time in edits),
        is_settled=is_settled,
    )


def _start_of_wait(history: KueueHistory, uid: str, said: Event) -> int:
    waits = (span for span in history.spans.of(uid) if span.from_version <= said.resource_version and not span.queue)
    return max((span.from_time for span in waits), default=0)


def _held_throughout(spans: list[SpanRow], start: int, version: int) -> list[SpanRow]:
    """From a time to a resourceVersion. A workload keeps its quota from one span to the next, as when it is evicted."""
    at_start = {(span.uid, span.run, span.held) for span in spans if span.from_time < start}
    at_end = (span for span in spans if span.from_version <= version < span.to_version)
    return [span for span in at_end if (span.uid, span.run, span.held) in at_start]


def _edit_times(history: KueueHistory, events: list[Event], said: Event, start: int, version: int) -> list[int]:
    """Of the changes to the workload and the settings that Kueue may not have seen when it wrote the message."""

    def is_unseen(written: int, time: int) -> bool:
        return written <= version and (written > said.resource_version or (not said.reconstructed and time >= start))

    own = [(event.resource_version, event.time) for event in events if isinstance(event.fact, _OWN_EDITS)]
    first_versions = {row.uid: row.version for row, _ in reversed(history.settings.changes)}
    # That a list shows a setting at a later resourceVersion is no edit: its status is written all the time.
    settings = [
        (row.version, row.time)
        for row, _ in history.settings.changes
        if not said.reconstructed or row.version > first_versions[row.uid]
    ]
    unseen = (edit for edit in (*own, *settings) if is_unseen(*edit))
    return [max(time, history.log.clock(history.stream, written)) for written, time in unseen]
