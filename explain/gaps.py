"""Tells of the gaps in a recording."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from ..events.gaps import Gap
from ..events.times import to_datetime
from ..projector.history import History
from ..projector.rows import WorkloadRow
from .answers.base import Note
from .wording import say

_IN_ORDER = "deletions-unseen", "unreadable-records", "events-lost", "not-watched", "settings-not-watched"


def gap_notes(history: History, gaps: Iterable[Gap]) -> Iterator[Note]:
    """One for each kind of gap."""
    by_code = defaultdict[str, list[Gap]](list)
    for gap in gaps:
        is_of_settings = gap.kind == "not-watched" and history.gaps.is_of_settings(gap)
        by_code["settings-not-watched" if is_of_settings else gap.kind].append(gap)
    if "not-watched" in by_code:
        by_code["not-watched"] += by_code.pop("settings-not-watched", [])
    for code in filter(by_code.__contains__, _IN_ORDER):
        spans = outages(by_code[code])
        first, last = to_datetime(spans[0][0]), to_datetime(spans[-1][1])
        seconds = sum(until - since for since, until in spans)
        kinds = sorted({gap.of_kind for gap in by_code[code]})
        yield Note(code=code, message=say(f"gaps.{code}", first, last, len(spans), seconds, kinds))


def unconfirmed_notes(
    history: History, row: WorkloadRow, is_disputed: Callable[[], bool] = lambda: False
) -> list[Note]:
    """Says so if what was lost may well have changed the workload's state.

    A hole may hide anything. One bad record among many is seldom of this workload, so that takes a second sign:
    `is_disputed` tells whether the scheduler's own count is at odds with the state.
    """
    gaps = history.gaps.since_last_heard(row, history.time)
    if holes := outages(gap for gap in gaps if gap.is_a_hole):
        message = say("gaps.unheard_since_hole", *map(to_datetime, holes[0]))
    elif gaps and is_disputed():
        message = say("gaps.disputed", history.scheduler_title)
    else:
        return []
    return [Note(code="state-unconfirmed", message=message)]


def outages(gaps: Iterable[Gap]) -> list[tuple[int, int]]:
    """The times of each, in order. One leaves a gap for each kind of object, so gaps that overlap are joined."""
    spans: list[tuple[int, int]] = []
    for gap in sorted(gaps, key=lambda gap: gap.from_time):
        if spans and gap.from_time <= spans[-1][1]:
            since, until = spans.pop()
            spans.append((since, max(until, gap.to_time)))
        else:
            spans.append((gap.from_time, gap.to_time))
    return spans
