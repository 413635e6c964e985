"""Records one file, and accounts for whatever in it could not be recorded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count, islice
from time import monotonic
from typing import BinaryIO

from ..event import Event, Stream
from ..facts.base import Deleted
from ..facts.configuration import SchedulerConfigured
from ..facts.recording import Checkpoint, RecordingGap, Superseded
from ..log import EventLog, WatchPosition
from .lines import ListEnd, Unreadable
from .objects import Sighting
from .recorder import Recorder
from .records import WrongSort, read_records
from .schedulers import SOURCES
from .sightings import Unwrapper

DUMP_COMMANDS = "\n  ".join(source.dump_command for source in SOURCES.values())
_PROBLEMS_KEPT = 20
_COMMIT_EVERY = 200_000  # objects. A workload is folded again in each commit that it has an event in.
_COMMIT_SECONDS = 2

Item = Sighting | Unreadable | ListEnd


@dataclass
class FileReport:
    name: str
    cluster: str
    objects: int = 0
    unreadable: int = 0
    has_gap: bool = False
    is_empty: bool = False
    problems: list[str] = field(default_factory=list[str])  # the first few, each with its file and line
    warnings: list[str] = field(default_factory=list[str])

    def refuse(self, line: int, why: str) -> None:
        self.unreadable += 1
        if len(self.problems) < _PROBLEMS_KEPT:
            self.problems.append(f"{self.name}:{line}: {why}")


def record_file(
    log: EventLog,
    stream: BinaryIO,
    name: str,
    cluster: str,
    scheduler: SchedulerConfigured | None = None,
    commit: Callable[[], None] = lambda: None,
) -> FileReport:
    unwrapper, report, is_live = Unwrapper(), FileReport(name, cluster), not stream.seekable()
    try:
        items = chain.from_iterable(map(unwrapper.unwrap, read_records(stream)))
        report.cluster, items = _choose_cluster(log, cluster, items)
        recorders = {each: Recorder(log, report.cluster, source) for each, source in SOURCES.items()}
        _record_items(items, recorders, report, partial(_commit, recorders, scheduler, commit), is_live)
    except WrongSort as sort:
        report.problems.append(_wrong_sort(name, f"is {sort}, which leaves out what is needed"))
        return report
    for recorder in recorders.values():
        recorder.close()
        _record_gaps(recorder, report, unwrapper)
        if scheduler and scheduler.name == recorder.source.name and (report.objects or unwrapper.empty_lists):
            recorder.configure(scheduler)
        recorder.flush()
    if not report.objects and not unwrapper.empty_lists:
        kinds = ", ".join(kind for kind, _ in unwrapper.foreign_kinds.most_common(3))
        holds = f"holds only {kinds}" if kinds else "holds no object of a scheduler"
        report.problems[3:] = [_wrong_sort(name, holds)]
        report.is_empty = not kinds and not report.unreadable
    if report.cluster != cluster:
        report.warnings.append(
            f"{name} is not from the cluster recorded as {cluster!r}, so it is kept apart as "
            f"{report.cluster!r}. Give each cluster a name with --cluster."
        )
    if unwrapper.blind_to_deletions:
        report.warnings.append(f"{name} cannot show deletions. Add --output-watch-events to `kubectl get -w`.")
    return report


def _record_items(
    items: Iterator[Item], recorders: dict[str, Recorder], report: FileReport, commit: Callable[[], None], is_live: bool
) -> None:
    listings = {name: recorder.source.listings(recorder) for name, recorder in recorders.items()}
    committed, is_list_whole, is_in_list = monotonic(), True, False
    for item in items:
        if isinstance(item, ListEnd):
            for each in listings.values():
                each.end_list(is_list_whole)
            is_list_whole, is_in_list = True, False
            continue
        try:
            if isinstance(item, Unreadable):
                raise ValueError(item.why)
            listings[item.scheduler].record(item)
        except ValueError as error:
            report.refuse(item.line, str(error))
            # A watch whose last line is cut has merely ended a line earlier.
            report.has_gap, is_list_whole = report.has_gap or is_in_list or report.unreadable > 1, False
            continue
        report.objects, report.has_gap, is_in_list = report.objects + 1, report.unreadable > 0, item.in_list
        is_due = report.objects % _COMMIT_EVERY == 0 or (is_live and monotonic() - committed > _COMMIT_SECONDS)
        if is_due and not is_in_list:  # Half a list would pass for an earlier dump.
            commit()
            committed = monotonic()
    for each in listings.values():
        each.end_file()


def _commit(recorders: dict[str, Recorder], scheduler: SchedulerConfigured | None, commit: Callable[[], None]) -> None:
    """The scheduler is recorded at once, or every verdict so far would have to be reached twice."""
    for name, recorder in recorders.items():
        if scheduler and scheduler.name == name and recorder.first_version is not None:
            recorder.configure(scheduler)
        recorder.flush()
    commit()


def _record_gaps(recorder: Recorder, report: FileReport, unwrapper: Unwrapper) -> None:
    if recorder.first_version is None or recorder.first_time is None or not recorder.appended:
        return
    extent = (
        WatchPosition(recorder.first_version, recorder.first_time),
        WatchPosition(recorder.last_version, recorder.last_time),
    )
    if unwrapper.blind_to_deletions:
        recorder.note_gap("deletions-unseen", "file", *extent)
    if report.has_gap:
        recorder.note_gap("unreadable-records", "file", *extent)


def _choose_cluster(log: EventLog, name: str, items: Iterator[Item]) -> tuple[str, Iterator[Item]]:
    """Within a cluster a resourceVersion belongs to one object, so a clash proves another cluster."""
    opening = list(islice(items, 1))
    for candidate in chain([name], (f"{name}-{number}" for number in count(2))):
        last = max(log.last_version(Stream(candidate, each)) or -1 for each in SOURCES)
        marks = _marks(opening)
        if last < 0 or (marks and (marks[0][2] > last or log.knows(candidate, marks[0][1]))):
            return candidate, chain(opening, items)
        opening += islice(items, max(0, 50 - len(opening)))
        marks = _marks(opening)
        rivals = (e for scheduler, _, version in marks for e in log.at_version(Stream(candidate, scheduler), version))
        if any(log.knows(candidate, uid) for _, uid, _ in marks) or not any(map(_is_a_write, rivals)):
            return candidate, chain(opening, items)
    raise AssertionError("the names never run out")


def _is_a_write(event: Event) -> bool:
    """The others borrow a neighbour's resourceVersion for their place."""
    return not isinstance(event.fact, Deleted | Checkpoint | RecordingGap | SchedulerConfigured | Superseded)


def _marks(items: list[Item]) -> list[tuple[str, str, int]]:
    sightings = (item for item in items if isinstance(item, Sighting) and item.object.spec)
    marks = ((s.scheduler, s.object.metadata.uid, str(s.object.metadata.resource_version)) for s in sightings)
    return [(name, uid, int(text)) for name, uid, text in marks if text.isdecimal() and len(text) < 19]


def _wrong_sort(name: str, problem: str) -> str:
    return f"{name} {problem}. One of these commands writes a file that queuewhy can read:\n  {DUMP_COMMANDS}"
