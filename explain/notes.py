"""What an answer has to admit that the recording does not show."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from ..events.gaps import Gap
from ..events.times import to_datetime
from ..projector.history import History
from ..projector.rows import WorkloadRow
from .answers.base import Note
from .answers.evictions import Stats
from .answers.explanations import Explanation
from .answers.findings import Audit
from .answers.queues import State, Usage
from .answers.reports import Report, TenantOverview
from .answers.showback import Showback
from .gaps import gap_notes
from .periods import Period
from .wording import say

if TYPE_CHECKING:
    from .answers.whatif import WhatIf

AnswerWithNotes = TypeVar(
    "AnswerWithNotes", bound="Explanation | Stats | Usage | Showback | State | Audit | Report | TenantOverview | WhatIf"
)


def note(code: str, *values: object) -> Note:
    """The macro named after the code writes the message."""
    return Note(code=code, message=say(f"notes.{code}", *values))


def with_notes(answer: AnswerWithNotes, added: list[Note]) -> AnswerWithNotes:
    if not added:
        return answer
    return type(answer).model_validate(dict(answer, notes=[*answer.notes, *added]))


def unseen_notes(kinds: Sequence[str]) -> list[Note]:
    """`kinds` are those that the service, or the user of `kubectl why`, may not read."""
    return [note("kinds-unseen", kinds)] if kinds else []


def distinct(note_lists: Iterable[Iterable[Note]]) -> list[Note]:
    """Joins the notes on several histories, and leaves out those that repeat."""
    return list(dict.fromkeys(entry for notes in note_lists for entry in notes))


def cluster_notes(
    history: History, period: Period, about_evictions: bool = True, gaps: list[Gap] | None = None
) -> list[Note]:
    """The notes for an administrator's answer about a period. It may name other `gaps` than those of that period."""
    unseen, reconstructed = history.workloads.incompleteness(*period.bounds)
    notes = _coverage_notes(history, period, unseen if about_evictions else 0, reconstructed, gaps)
    if period.within(history.extent):
        if not history.has_queues:
            notes.append(note("queues-not-recorded"))
        if history.unlisted:
            notes.append(note("workloads-unlisted", len(history.unlisted)))
    return notes + [note(code) for code in history.blind_spots()]


def tenant_notes(history: History, period: Period, workloads: list[WorkloadRow]) -> list[Note]:
    """The notes for a tenant's answer about a period, which count only its own `workloads`."""
    unseen = sum(row.unseen_evictions for row in workloads)
    reconstructed = sum(row.reconstructed for row in workloads)
    return _coverage_notes(history, period, unseen, reconstructed)


def workload_notes(history: History, row: WorkloadRow) -> list[Note]:
    pod_uids = (pod.uid for pod in history.pods.of(row)) if history.gaps.open else ()
    gaps = history.gaps.of_workload(row, list(pod_uids), row.uid in history.unlisted)
    notes = list(_time_notes(history, *Period(row.created, row.since if row.has_ended else None).bounds, gaps))
    if row.unseen_evictions:
        notes.append(note("unseen-own-evictions", history.scheduler_title, row.unseen_evictions))
    if row.reconstructed:
        notes.append(note("from-snapshot" if row.created else "from-event"))
    if row.uid in history.unlisted:
        notes.append(note("unlisted"))
    if row.phase == "running" and (unready := history.pods.unready_nodes(row)):
        notes.append(note("nodes-not-ready", unready))
    return notes + [note(code) for code in history.blind_spots()]


def staleness_notes(history: History) -> list[Note]:
    return [note("not-current", to_datetime(history.now))] if history.is_behind else []


def pruning_notes(history: History, start: int) -> list[Note]:
    return [note("pruned", to_datetime(history.pruned_before))] if start < history.pruned_before else []


def _coverage_notes(
    history: History, period: Period, unseen: int, reconstructed: int, gaps: list[Gap] | None = None
) -> list[Note]:
    if history.extent is None:
        return [note("nothing-recorded")]
    start, end = period.bounds
    if period.within(history.extent) is None:
        return pruning_notes(history, start) or [note("outside-recording", *map(to_datetime, history.extent))]
    notes = list(_time_notes(history, start, end, history.gaps.during(start, end) if gaps is None else gaps))
    if unseen:
        notes.append(note("unseen-evictions", history.scheduler_title, unseen))
    if reconstructed:
        notes.append(note("from-snapshots", reconstructed))
    return notes


def _time_notes(history: History, start: int, end: int, gaps: list[Gap]) -> Iterator[Note]:
    yield from pruning_notes(history, start)
    yield from gap_notes(history, gaps)
    if end > history.now:
        yield from staleness_notes(history)
