"""Records one file, and accounts for whatever in it could not be recorded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from time import monotonic
from typing import BinaryIO, NamedTuple

from ..event import Stream
from ..facts.cluster import CLUSTER_STREAM
from ..log import EventLog
from ..pipes import Bursts
from ..schedulers import SCHEDULERS
from ..text import plain
from ..turn_taking import TurnTaking
from .audit_order import in_order_from_file, in_order_from_pipe
from .cluster.removals import Removal
from .configuration import GivenScheduler
from .continuity import Continuity
from .lines import ListEnd, Unreadable
from .listings import ListContents
from .objects import Sighting
from .origin import choose_cluster
from .records import WrongSort
from .routing import Router
from .schedulers import scheduler_sources
from .sightings import FromFile, Item, Unwrapper

_PROBLEMS_KEPT = 20
_PROBLEMS_BESIDE_WRONG_SORT = 3
_COMMIT_EVERY = 200_000  # objects. A workload is folded again in each commit that it has an event in.
_TURN_SECONDS = 2
_STEP = 1000  # objects


class Terms(NamedTuple):
    """What a command says of all its files."""

    cluster: str
    given: GivenScheduler | None = None
    label_keys: Sequence[str] = ()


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
    sources: set[str] = field(default_factory=set[str])  # the names of those that it held objects of
    is_of_right_sort: bool = False  # It held objects, or at least an empty list.
    unread: list[str] = field(default_factory=list[str])  # those of the problems that are about one record

    def refuse(self, file: str, line: int, why: str) -> None:
        self.unreadable += 1
        if len(self.problems) < _PROBLEMS_KEPT:
            self.unread.append(plain(f"{file}:{line}: {why}"))
            self.problems.append(self.unread[-1])

    def account_for(self, unwrapper: Unwrapper) -> None:
        """Says what was read, and is no history."""
        if unwrapper.manifests:
            advice = f"To check the manifests of queues, run `queuewhy lint {self.name}`"
            self.problems.append(_wrong_sort(self.name, f"holds manifests, which have no history to record. {advice}"))
        if unshown := unwrapper.writes_not_shown:
            counts = ", ".join(f"{number:,} of {resource}" for resource, number in unshown.most_common())
            self.warnings.append(
                f"{self.name} logs some writes without the object, so what they changed is not recorded: {counts}. "
                "That takes the audit level RequestResponse, and an object that is not too large for the log. "
                "Where the cloud sets the level, `queuewhy serve` can record them from now on."
            )


def record_file(log: EventLog, stream: BinaryIO, name: str, terms: Terms, turns: TurnTaking) -> FileReport:
    unwrapper, is_pipe = Unwrapper(Router(terms.label_keys)), not stream.seekable()
    in_order = in_order_from_pipe if is_pipe else in_order_from_file
    return record_items(log, terms, turns, name, in_order(unwrapper.read(stream), terms.cluster), unwrapper, is_pipe)


def record_items(
    log: EventLog,
    terms: Terms,
    turns: TurnTaking,
    name: str,
    items: Iterator[Item],
    unwrapper: Unwrapper,
    is_pipe: bool = False,
) -> FileReport:
    """`unwrapper` is the one that reads the items."""
    cluster = terms.cluster
    router, report = unwrapper.router, FileReport(name, cluster)
    recording = None
    try:
        bursts = Bursts(items) if is_pipe else None
        # An audit log is sorted before its first item comes, and that needs no turn.
        opening = _next_burst(bursts, turns) if bursts else chain(list(islice(items, 1)), items)
        turns.take()
        origin = choose_cluster(log, cluster, router.sources, opening, is_pipe)
        report.cluster = origin.cluster
        recording = _FileRecording(log, router, report, terms.given, turns)
        recording.record(origin.items)
        while bursts and not bursts.is_over:
            recording.pause()
            burst = _next_burst(bursts, turns)
            recording.resume()
            recording.record(burst)
        recording.end_listings()
    except WrongSort as sort:
        if recording:
            recording.close(unwrapper)
        report.problems.append(f"{name} is {sort}." if sort.has_advice else _wrong_sort(name, f"is {sort}"))
        return report
    recording.close(unwrapper)
    if turns.should_end:  # A folder may have many more files.
        turns.release()
    _report_on_the_whole(report, unwrapper, cluster)
    if origin.is_in_doubt:
        report.warnings.append(
            f"{name} has no object in common with the cluster recorded as {origin.cluster!r}, and was added to it. "
            "If it is of another cluster, start a new database, and give each cluster a name with --cluster."
        )
    return report


def _next_burst(bursts: Bursts[Item], turns: TurnTaking) -> Iterator[Item]:
    while not bursts.wait(_TURN_SECONDS):
        turns.idle()
    return bursts.burst()


def warn_if_no_scheduler(log: EventLog, reports: Sequence[FileReport]) -> None:
    """Pods and nodes are kept for the scheduler's objects that may follow, but explain nothing by themselves."""
    if {source for report in reports for source in report.sources} != {CLUSTER_STREAM}:
        return
    last = reports[-1]
    if all(log.last_version(Stream(last.cluster, scheduler)) is None for scheduler in SCHEDULERS):
        problem = "No scheduler's workloads or queues are recorded yet, so nothing can be explained"
        last.warnings.append(f"{problem}. One of these commands writes them to a file:\n  {dump_commands()}")


def dump_commands() -> str:
    return "\n  ".join(source.dump_command for source in scheduler_sources().values())


class _FileRecording:
    """Hands each sighting to its source, with that source's recorder, listings and continuity."""

    def __init__(
        self,
        log: EventLog,
        router: Router,
        report: FileReport,
        given: GivenScheduler | None,
        turns: TurnTaking,
    ) -> None:
        self._sources, self._report, self._given, self._turns = router.sources, report, given, turns
        self._recorders = router.recorders(log, report.cluster)
        self._listings = {name: source.listings(self._recorders[name]) for name, source in self._sources.items()}
        self._continuities = {
            name: Continuity(self._recorders[name], source.kinds) for name, source in self._sources.items()
        }
        self._list = ListContents()
        self._is_in_list = self._ends_in_a_break = self._has_stepped = False
        self._file = report.name

    def record(self, items: Iterator[Item]) -> None:
        asked_at, stepped_at = monotonic(), self._report.objects
        for item in items:
            if not isinstance(item, Sighting):
                self._follow(item)
            elif self._record(item) and not self._is_in_list:
                is_overdue = monotonic() - asked_at > _TURN_SECONDS
                if (is_overdue and self._turns.should_end) or self._report.objects % _COMMIT_EVERY == 0:
                    self.pause()
                    self.resume()
                elif self._report.objects >= stepped_at + _STEP and not (item.listed or item.added):
                    self._step()  # A watch's opening is over by now, so the scheduler's place is known.
                    stepped_at = self._report.objects
                if is_overdue:
                    asked_at = monotonic()

    def pause(self) -> None:
        if not self._is_in_list:  # Half a list would pass for an earlier dump.
            self._flush()
            self._turns.release()

    def resume(self) -> None:
        self._turns.take()
        for recorder in self._recorders.values():
            recorder.look_for_erasures()

    def end_listings(self) -> None:
        for listings in self._listings.values():
            listings.end_file()

    def close(self, unwrapper: Unwrapper) -> None:
        self._flush()
        for name, recorder in self._recorders.items():
            continuity = self._continuities[name]
            first, last = recorder.extent.first, recorder.extent.last
            if first and recorder.appended and unwrapper.blind_to_deletions:
                recorder.note_gap("deletions-unseen", "file", first, last)
            if unwrapper.has_missed_writes:
                continuity.note_unreadable()
            if self._ends_in_a_break and not self._is_in_list:
                continuity.note_cut()
            if not (unwrapper.blind_to_deletions or unwrapper.has_missed_writes):
                continuity.fill_gaps(self._report.has_gap)

    def _follow(self, item: ListEnd | Unreadable | FromFile | Removal) -> None:
        if isinstance(item, ListEnd):
            self._end_list()
        elif isinstance(item, Unreadable):
            self._refuse(item.line, item.why)
        elif isinstance(item, FromFile):
            self._file = item.name
        else:
            self._record_removal(item)

    def _record(self, sighting: Sighting) -> bool:
        """Whether it could be understood."""
        name, report = sighting.source, self._report
        try:
            self._listings[name].before(sighting)
            if seen := self._sources[name].record(sighting, self._recorders[name]):
                self._listings[name].after(sighting, seen)
                if sighting.in_list:
                    self._list.add(sighting, seen)
            self._continuities[name].saw(sighting, seen)
        except ValueError as error:
            self._refuse(sighting.line, str(error))
            return False
        report.objects += 1
        report.sources.add(name)
        report.has_gap = report.unreadable > 0
        self._is_in_list, self._ends_in_a_break = sighting.in_list, False
        return True

    def _record_removal(self, removal: Removal) -> None:
        """It is no write of an object, so it has no resourceVersion."""
        self._recorders[CLUSTER_STREAM].note(removal.audit_id, 0, (removal.fact.at, "arrival"), removal.fact)
        self._report.objects += 1

    def _refuse(self, line: int, why: str) -> None:
        self._report.refuse(self._file, line, why)
        self._list.is_whole, self._ends_in_a_break = False, True
        for continuity in self._continuities.values():
            continuity.broke()
        # A watch whose last line is cut has merely ended a line earlier. It has a gap only if more follows.
        if self._is_in_list or self._report.unreadable > 1:
            self._report.has_gap = True

    def _end_list(self) -> None:
        for listings in self._listings.values():
            listings.end_list(self._list)
        self._list, self._is_in_list = ListContents(), False

    def _step(self) -> None:
        if not self._has_stepped:
            self._record_scheduler()
        self._has_stepped = True
        for recorder in self._recorders.values():
            recorder.flush()
        self._turns.step()

    def _record_scheduler(self) -> None:
        """It comes before any projection, or every verdict so far would have to be reached twice."""
        if self._given and len(meant := self._given.candidates_among(self._report.sources)) == 1:
            self._recorders[meant[0]].configure(self._given.about(meant[0]))

    def _flush(self) -> None:
        self._record_scheduler()
        for recorder in self._recorders.values():
            recorder.close()  # Another writer may come between two commits, so no object's state is kept.
        for continuity in self._continuities.values():
            continuity.settle(self._report.has_gap)


def _report_on_the_whole(report: FileReport, unwrapper: Unwrapper, named_cluster: str) -> None:
    report.is_of_right_sort = bool(report.objects or unwrapper.empty_lists)
    if not (report.is_of_right_sort or unwrapper.manifests):
        kinds = ", ".join(plain(kind) for kind, _ in unwrapper.foreign_kinds.most_common(3))
        holds = f"holds only {kinds}" if kinds else "holds no object of a scheduler"
        report.problems[_PROBLEMS_BESIDE_WRONG_SORT:] = [_wrong_sort(report.name, holds)]
        report.is_empty = not kinds and not report.unreadable
    report.account_for(unwrapper)
    if report.cluster != named_cluster:
        report.warnings.append(
            f"{report.name} does not match the cluster recorded as {named_cluster!r}, so it is kept apart as "
            f"{report.cluster!r}. Give each cluster a name with --cluster."
        )
    if unwrapper.blind_to_deletions:
        report.warnings.append(f"{report.name} cannot show deletions. Add --output-watch-events to `kubectl get -w`.")


def _wrong_sort(name: str, problem: str) -> str:
    return f"{name} {problem}. One of these commands writes a file that queuewhy can read:\n  {dump_commands()}"
