"""What a workload's history shows beside another's: who went first, and what an eviction bought."""

from collections.abc import Iterator
from typing import NamedTuple

from ...rules.kueue.scheduling.heads import Rule
from ...rules.kueue.waiting.in_line import overtook
from ...rules.loops import repeats
from ..rows import EvictionRow, SpanRow, unpack
from .history import KueueHistory
from .lines import RecordedLines

_RECENT_RESERVATIONS = 10


class Overtaking(NamedTuple):
    winner: SpanRow
    loser_uid: str
    rule: Rule
    had_preempted: bool  # The winner made the room, by preempting the loser.


def overtaking(history: KueueHistory, winner: SpanRow, loser_uid: str, loser_queue: str) -> Overtaking | None:
    """Whether the reservation that began `winner` took the room that another queue's head could have had."""
    version = winner.from_version - 1
    snapshot = history.snapshot(version, winner.from_time, around=loser_queue)
    lines, queues = RecordedLines(history, snapshot, version), snapshot.forest.queues
    if winner.queue not in queues or loser_queue not in queues or not snapshot.setup.is_active(loser_queue):
        return None
    first, second = lines.demand(winner.uid, queues[winner.queue]), lines.head(queues[loser_queue])
    rule = overtook(snapshot, first, second) if first and second and second.uid == loser_uid else None
    if rule is None:
        return None
    made_room = history.evictions("uid = ? AND preemptor_uid = ? AND version <= ?", loser_uid, winner.uid, version)
    return Overtaking(winner, loser_uid, rule, bool(made_room))


def last_overtaking(history: KueueHistory, wait: SpanRow, queue: str, cohort: set[str]) -> Overtaking | None:
    during = history.spans("version", wait.from_version, wait.to_version - 1, "held IS NOT NULL")
    rivals = [s for s in first_spans(during) if s.from_version > wait.from_version and s.queue in cohort - {queue}]
    latest = sorted(rivals, key=lambda span: -span.from_version)[:_RECENT_RESERVATIONS]
    return next(filter(None, (overtaking(history, span, wait.uid, queue) for span in latest)), None)


def first_spans(spans: Iterator[SpanRow]) -> list[SpanRow]:
    """The span with which each reservation began."""
    ordered = sorted((span for span in spans if span.from_time == span.reserved_at), key=lambda span: -span.number)
    return list({(span.uid, span.run): span for span in ordered}.values())


class Sequel(NamedTuple):
    preemptor_started: int | None
    victim_came_first: bool


def sequel(history: KueueHistory, eviction: EvictionRow) -> Sequel | None:
    """What came of a preemption. None if the preemptor's history is not known."""
    spans = history.spans_of(eviction.preemptor_uid or "")
    if not spans or eviction.reconstructed or eviction.outcome == "erased":
        return None
    start = next((span for span in spans if span.queue and span.from_version > eviction.version), None)
    own = history.spans_of(eviction.uid)
    back = next((span for span in own if span.held and span.from_version == eviction.reserved_again_version), None)
    # Coming back on another flavor takes nothing from the preemptor.
    is_back = back and eviction.held and unpack(back.held).keys() == unpack(eviction.held).keys()
    came_first = bool(back and is_back and (start is None or back.from_version < start.from_version))
    return Sequel(start.from_time if start else None, came_first)


def loops(evictions: list[EvictionRow]) -> list[list[EvictionRow]]:
    return repeats(((row.uid, row.preemptor_uid), row.time, row) for row in evictions if row.preemptor_uid)
