"""Lists evictions, and counts them and disruptions, from their rows or their running sums."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypedDict, TypeVar

from ..events.errors import QueuewhyError
from ..events.event import Stream
from ..events.times import format_time
from ..projector.history import History
from ..projector.queries.disruptions import Disrupted
from ..projector.queries.evictions import Judged
from ..projector.queries.sums import Sum, SumQueries
from .amounts import hours, lost_hours, lost_work, maybe_time
from .answers.base import Hours, Note
from .answers.evictions import AdminEviction, Evictions, Stats, StatsRow
from .disruptions import disrupted_hours, disrupted_work
from .eviction_fields import admin_eviction_fields
from .notes import cluster_notes, distinct
from .reasons import exact_reason, family
from .selection import Selection
from .unknown_names import filter_notes
from .viewer import AdminViewer

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")

GROUPINGS: dict[str, Callable[[Judged], str | None]] = {
    "reason": lambda judged: exact_reason(judged.eviction),
    "family": lambda judged: family(judged.eviction),
    "queue": lambda judged: judged.eviction.queue,
    "preempting-queue": lambda judged: judged.verdict.preemptor_queue,
    "cohort": lambda judged: judged.verdict.cohort,
    "namespace": lambda judged: judged.victim.namespace,
    "day": lambda judged: _day(judged.eviction.time),
    "cluster": lambda judged: judged.stream.cluster,
    "scheduler": lambda judged: judged.stream.scheduler,
}
_BY_OBJECT_NAME = {"queue", "preempting-queue", "cohort", "namespace"}


class CountFields(TypedDict):
    count: int
    workloads: int
    lost: list[Hours]
    unknown_cost: int


_Groups = dict[tuple[str | None, ...], CountFields]
_ReadSums = Callable[[SumQueries, Sequence[str], int | None], dict[tuple[str | None, ...], Sum]]


def list_evictions(
    histories: list[History], selection: Selection, last: int | None, page: slice, checkpoint: int | None
) -> Evictions:
    viewers = {history.stream: AdminViewer(history) for history in histories}
    selected = [judged for history in histories for judged in selection.evictions(history)]
    latest = selected if last is None else selected[max(0, len(selected) - last) :]
    has_more = page.stop is not None and page.stop < len(latest)
    return Evictions(
        items=[
            AdminEviction(**admin_eviction_fields(viewers[judged.stream], judged, checkpoint))
            for judged in latest[page]
        ],
        total=len(selected),
        next_offset=page.stop if has_more else None,
        notes=_notes(histories, selection),
    )


def stats(histories: list[History], by: Sequence[str], selection: Selection, checkpoint: int | None) -> Stats:
    if unknown := [name for name in by if name not in GROUPINGS]:
        raise QueuewhyError(f"Evictions cannot be grouped by {unknown[0]!r}. Choose from {', '.join(GROUPINGS)}.")
    # A disruption's cohort is looked up in the queues of its time, so it has no sums.
    is_summed = selection == Selection() and not ("cohort" in by and any(map(_has_disruptions, histories)))
    counted = _Summed(histories, checkpoint) if is_summed else _Selected(histories, selection, checkpoint)
    # A name means another object in each cluster.
    if len(counted.clusters) > 1 and _BY_OBJECT_NAME.intersection(by) and "cluster" not in by:
        by = ["cluster", *by]
    nothing = count_fields([], checkpoint)
    return Stats(
        by=list(by),
        since=maybe_time(selection.period.since),
        until=maybe_time(selection.period.until),
        rows=_stats_rows(by, counted.evictions(by)),
        total=StatsRow(**counted.evictions([]).get((), nothing)),
        disruptions=_stats_rows(by, counted.disruptions(by)),
        disruptions_total=StatsRow(**counted.disruptions([]).get((), nothing)),
        lost=counted.lost(),
        notes=_notes(histories, selection),
    )


class _Selected:
    """Counts the rows that a selection lets through."""

    def __init__(self, histories: list[History], selection: Selection, checkpoint: int | None) -> None:
        self._checkpoint, self._cohort_of = checkpoint, _cohorts(histories)
        self._evictions = [judged for history in histories for judged in selection.evictions(history)]
        self._disrupted = [item for history in histories for item in selection.disruptions(history)]
        self.clusters = {item.stream.cluster for item in (*self._evictions, *self._disrupted)}

    def evictions(self, by: Sequence[str]) -> _Groups:
        groups = group_by(self._evictions, lambda judged: tuple(GROUPINGS[name](judged) for name in by))
        return {key: count_fields(group, self._checkpoint) for key, group in groups.items()}

    def disruptions(self, by: Sequence[str]) -> _Groups:
        groups = group_by(
            self._disrupted, lambda item: tuple(_disruption_key(item, name, self._cohort_of) for name in by)
        )
        return {key: disruption_counts(group, self._checkpoint) for key, group in groups.items()}

    def lost(self) -> list[Hours]:
        evicted = (loss for judged in self._evictions for loss in lost_work(judged.eviction, self._checkpoint))
        disrupted = (loss for item in self._disrupted for loss in disrupted_work(item.disruption, self._checkpoint))
        return hours([*evicted, *disrupted])


class _Summed:
    """Gives the same for the whole history, from its running sums."""

    def __init__(self, histories: list[History], checkpoint: int | None) -> None:
        self._histories, self._checkpoint = histories, checkpoint
        with_stops = (history for history in histories if history.sums.of_evictions([]) or _has_disruptions(history))
        self.clusters = {history.cluster for history in with_stops}

    def evictions(self, by: Sequence[str]) -> _Groups:
        return {key: _summed_fields(sums) for key, sums in self._sums(SumQueries.of_evictions, by).items()}

    def disruptions(self, by: Sequence[str]) -> _Groups:
        return {key: _summed_fields(sums) for key, sums in self._sums(SumQueries.of_disruptions, by).items()}

    def lost(self) -> list[Hours]:
        kinds = SumQueries.of_evictions, SumQueries.of_disruptions
        return _summed_fields([part for read in kinds for part in self._sums(read, []).get((), [])])["lost"]

    def _sums(self, read: _ReadSums, by: Sequence[str]) -> dict[tuple[str | None, ...], list[Sum]]:
        """For each group, those of the streams that have a part in it."""
        fields = [name.replace("-", "_") for name in by]
        within_stream = [name for name in fields if name not in Stream._fields]
        groups = defaultdict[tuple[str | None, ...], list[Sum]](list)
        for history in self._histories:
            for key, part in read(history.sums, within_stream, self._checkpoint).items():
                values = history.stream._asdict() | dict(zip(within_stream, key, strict=True))
                groups[tuple(values[name] for name in fields)].append(part)
        return groups


def groupings(by: str | Iterable[str]) -> list[str]:
    """Reads the names of groupings, which may be joined by commas, and written with underscores."""
    words = [word.strip() for word in ",".join([by] if isinstance(by, str) else by).split(",")]
    return list(dict.fromkeys(word if word.startswith("label:") else word.replace("_", "-") for word in words))


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: defaultdict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def count_fields(evictions: list[Judged], checkpoint: int | None) -> CountFields:
    rows = [judged.eviction for judged in evictions]
    return CountFields(
        count=len(rows),
        workloads=len({(judged.stream, judged.eviction.uid) for judged in evictions}),
        lost=lost_hours(rows, checkpoint),
        unknown_cost=sum(row.lost_seconds is None for row in rows),
    )


def disruption_counts(disrupted: list[Disrupted], checkpoint: int | None) -> CountFields:
    """The pods of one job that were hit together count once."""
    rows = [item.disruption for item in disrupted]
    return CountFields(
        count=len({(item.stream, item.disruption.incident) for item in disrupted}),
        workloads=len({(item.stream, item.workload.uid) for item in disrupted}),
        lost=disrupted_hours(rows, checkpoint),
        unknown_cost=len({row.incident for row in rows if row.lost is None}),
    )


def _summed_fields(sums: list[Sum]) -> CountFields:
    return CountFields(
        count=sum(part.count for part in sums),
        workloads=sum(part.workloads for part in sums),
        lost=hours((("", resource), lost) for part in sums for resource, lost in part.lost.items()),
        unknown_cost=sum(part.unknown_cost for part in sums),
    )


def _has_disruptions(history: History) -> bool:
    return bool(history.sums.of_disruptions([]))


def _cohorts(histories: list[History]) -> Callable[[Disrupted], str | None]:
    by_stream = {history.stream: history for history in histories}

    def cohort_of(item: Disrupted) -> str | None:
        queue = by_stream[item.stream].layout(item.disruption.time).queues.get(item.disruption.queue or "")
        return queue.parent if queue else None

    return cohort_of


def _disruption_key(item: Disrupted, grouping: str, cohort_of: Callable[[Disrupted], str | None]) -> str | None:
    row = item.disruption
    keys = {
        "reason": row.cause,
        "family": row.cause,
        "queue": row.queue,
        "namespace": item.workload.namespace,
        "day": _day(row.time),
        "cluster": item.stream.cluster,
        "scheduler": item.stream.scheduler,
    }
    return cohort_of(item) if grouping == "cohort" else keys.get(grouping)


def _day(time: int) -> str:
    return format_time(time).partition("T")[0]


def _stats_rows(by: Sequence[str], groups: _Groups) -> list[StatsRow]:
    """Days come in order of time, and other groups the most frequent first."""
    rows: list[StatsRow] = []
    for key in sorted(groups, key=lambda key: [value or "" for value in key]):
        values = dict(zip(by, key, strict=True))
        row = StatsRow(
            reason=values.get("reason"),
            family=values.get("family"),
            queue=values.get("queue"),
            preempting_queue=values.get("preempting-queue"),
            cohort=values.get("cohort"),
            namespace=values.get("namespace"),
            day=values.get("day"),
            cluster=values.get("cluster"),
            scheduler=values.get("scheduler"),
            **groups[key],
        )
        rows.append(row)
    return sorted(rows, key=lambda row: (row.day or "", -row.count))


def _notes(histories: Sequence[History], selection: Selection) -> list[Note]:
    coverage = distinct(cluster_notes(history, selection.period) for history in histories)
    return filter_notes(histories, selection) + coverage
