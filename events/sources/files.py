"""Records one file, and accounts for whatever in it could not be recorded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, count, islice
from typing import BinaryIO

from ..fact import RecordingGap
from ..log import EventLog
from ..queue_facts import SchedulerConfigured
from .lines import ListEnd, Unreadable
from .recorder import Recorder
from .records import WrongSort, read_records
from .sightings import Sighting, Unwrapper

DUMP_COMMAND = "kubectl get resourceflavors,cohorts,clusterqueues,localqueues,workloads -A -o json > kueue.json"
_PROBLEMS_KEPT = 20
_COMMIT_EVERY = 20_000

Item = Sighting | Unreadable | ListEnd


@dataclass
class FileReport:
    name: str
    cluster: str
    objects: int = 0
    unreadable: int = 0
    problems: list[str] = field(default_factory=list[str])  # the first few, each with its file and line
    warnings: list[str] = field(default_factory=list[str])

    def refuse(self, line: int, why: str) -> None:
        self.unreadable += 1
        if len(self.problems) < _PROBLEMS_KEPT:
            self.problems.append(f"{self.name}:{line}: {why}")


@dataclass
class _Listing:
    """A dump that holds Workloads and a namespace's LocalQueues is taken to hold all of its Workloads."""

    namespaces: set[str] = field(default_factory=set[str])
    workloads: set[str] = field(default_factory=set[str])
    version: int = 0
    damaged: bool = False

    def add(self, sighting: Sighting) -> None:
        found = sighting.object
        if found.kind == "LocalQueue":
            self.namespaces.add(found.metadata.namespace)
        elif found.kind == "Workload":
            self.workloads.add(found.metadata.uid)
        if found.kind in ("LocalQueue", "Workload", "ClusterQueue"):
            self.version = max(self.version, int(found.metadata.resource_version or 0))


def record_file(
    log: EventLog,
    stream: BinaryIO,
    name: str,
    cluster: str,
    scheduler: SchedulerConfigured | None = None,
    commit: Callable[[], None] = lambda: None,
) -> FileReport:
    unwrapper = Unwrapper()
    report = FileReport(name, cluster)
    start = log.position()
    try:
        items = chain.from_iterable(map(unwrapper.unwrap, read_records(stream)))
        report.cluster, items = _choose_cluster(log, cluster, items)
        recorder = Recorder(log, report.cluster)
        try:
            _record_items(items, recorder, report, commit)
        finally:
            recorder.close()
            if log.position() > start:
                _record_gaps(recorder, report, unwrapper)
            if scheduler and (report.objects or unwrapper.empty_lists):
                recorder.configure(scheduler)
            recorder.flush()
    except WrongSort as sort:
        report.problems.append(_wrong_sort(name, f"is {sort}, which leaves out what is needed"))
        return report
    if not report.objects and not unwrapper.empty_lists:
        kinds = ", ".join(kind for kind, _ in unwrapper.foreign_kinds.most_common(3))
        holds = f"holds only {kinds}" if kinds else "holds no Kueue object"
        report.problems[3:] = [_wrong_sort(name, holds)]
    if report.cluster != cluster:
        report.warnings.append(
            f"{name} is not from the cluster recorded as {cluster!r}, so it is kept apart as "
            f"{report.cluster!r}. Give each cluster a name with --cluster."
        )
    if unwrapper.blind_to_deletions:
        report.warnings.append(f"{name} cannot show deletions. Add --output-watch-events to `kubectl get -w`.")
    return report


def _record_items(items: Iterator[Item], recorder: Recorder, report: FileReport, commit: Callable[[], None]) -> None:
    listing = _Listing()
    for item in items:
        if isinstance(item, ListEnd):
            if listing.namespaces and listing.workloads and not listing.damaged:
                recorder.record_absences(listing.namespaces, listing.workloads, listing.version)
            listing = _Listing()
            continue
        try:
            if isinstance(item, Unreadable):
                raise ValueError(item.why)
            recorder.record(item)
            if item.in_list:
                listing.add(item)
        except ValueError as error:
            report.refuse(item.line, str(error))
            listing.damaged = True
            continue
        report.objects += 1
        if report.objects % _COMMIT_EVERY == 0:
            recorder.flush()
            commit()


def _record_gaps(recorder: Recorder, report: FileReport, unwrapper: Unwrapper) -> None:
    if recorder.first_version is None or recorder.first_time is None:
        return
    first, last = recorder.first_version, recorder.last_version
    for kind in ("deletions-unseen", "unreadable-records"):
        if unwrapper.blind_to_deletions if kind == "deletions-unseen" else report.unreadable:
            gap = RecordingGap(kind=kind, until=recorder.last_time, last_version=last)
            recorder.note(f"{kind}:{first}-{last}", first, (recorder.first_time, "inferred"), gap)


def _choose_cluster(log: EventLog, name: str, items: Iterator[Item]) -> tuple[str, Iterator[Item]]:
    """Within a cluster a resourceVersion belongs to one object, so a clash proves another cluster."""
    opening = list(islice(items, 1))
    for candidate in chain([name], (f"{name}-{number}" for number in count(2))):
        last = log.last_version(candidate)
        marks = _marks(opening)
        if last is None or (marks and (marks[0][1] > last or log.of_object(candidate, marks[0][0]))):
            return candidate, chain(opening, items)
        opening += islice(items, max(0, 50 - len(opening)))
        marks = _marks(opening)
        rivals = (e for _, version in marks for e in log.at_version(candidate, version) if not e.reconstructed)
        if any(log.of_object(candidate, uid) for uid, _ in marks) or not any(rivals):
            return candidate, chain(opening, items)
    raise AssertionError("the names never run out")


def _marks(items: list[Item]) -> list[tuple[str, int]]:
    objects = (item.object for item in items if isinstance(item, Sighting))
    marks = ((o.metadata.uid, str(o.metadata.resource_version)) for o in objects if o.spec)
    return [(uid, int(version)) for uid, version in marks if version.isdecimal() and len(version) < 19]


def _wrong_sort(name: str, problem: str) -> str:
    return f"{name} {problem}. This command writes a file that queuewhy can read:\n  {DUMP_COMMAND}"
