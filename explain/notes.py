"""What an answer has to admit that the recording does not show."""

from collections.abc import Iterator

from ..events.times import to_datetime
from ..projector.history import History
from ..projector.rows import WorkloadRow
from .answers.base import Note
from .periods import Period
from .wording import say


def note(code: str, *values: object) -> Note:
    return Note(code=code, message=say(f"notes.{code}", *values))


def cluster_notes(history: History, period: Period, about_evictions: bool = True) -> list[Note]:
    unseen, reconstructed = history.incompleteness(*period.bounds)
    notes = _coverage(history, period, unseen if about_evictions else 0, reconstructed)
    if period.within(history.extent) and not history.layout().queues:
        notes.append(note("queues-not-recorded"))
    if period.within(history.extent) and history.unlisted:
        notes.append(note("workloads-unlisted", len(history.unlisted)))
    return notes + [note(code) for code in history.blind_spots()]


def period_notes(history: History, period: Period, own: list[WorkloadRow]) -> list[Note]:
    """For a tenant, only its `own` workloads are counted."""
    return _coverage(history, period, sum(row.unseen_evictions for row in own), sum(row.reconstructed for row in own))


def _coverage(history: History, period: Period, unseen: int, reconstructed: int) -> list[Note]:
    if history.extent is None:
        return [note("nothing-recorded")]
    if period.within(history.extent) is None:
        return list(pruned(history, period.bounds[0])) or [note("outside-recording", *map(to_datetime, history.extent))]
    counted = {"unseen-evictions": unseen, "from-snapshots": reconstructed}
    return [*_gaps(history, *period.bounds), *(note(code, count) for code, count in counted.items() if count)]


def workload_notes(history: History, row: WorkloadRow) -> list[Note]:
    end = row.since if row.phase in ("finished", "deleted") else None
    notes = list(_gaps(history, *Period(row.created, end).bounds))
    if row.unseen_evictions:
        notes.append(note("unseen-own-evictions", row.unseen_evictions))
    if row.reconstructed:
        notes.append(note("from-snapshot" if row.created else "from-event"))
    if row.uid in history.unlisted:
        notes.append(note("unlisted"))
    return notes + [note(code) for code in history.blind_spots()]


def pruned(history: History, start: int) -> Iterator[Note]:
    if start < history.pruned_before:
        yield note("pruned", to_datetime(history.pruned_before))


def _gaps(history: History, start: int, end: int) -> Iterator[Note]:
    yield from pruned(history, start)
    for kind in ("deletions-unseen", "unreadable-records", "not-watched"):
        # A deletion that went unseen keeps its effect afterwards.
        found = [g for g in history.gaps if g.kind == kind and g.from_time < end]
        found = [g for g in found if kind == "deletions-unseen" or g.to_time >= start]
        if found:
            first, last = min(gap.from_time for gap in found), max(gap.to_time for gap in found)
            yield note(kind, to_datetime(first), to_datetime(last))
    if history.is_behind and end > history.now:
        yield note("not-current", to_datetime(history.now))
