"""Lists evictions, and counts them and disruptions, from their rows alone."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypedDict, TypeVar

from ..events.errors import QueuewhyError
from ..events.times import format_time
from ..projector.history import History
from ..projector.queries.disruptions import Disrupted
from ..projector.queries.evictions import Judged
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
    selected = [judged for history in histories for judged in selection.evictions(history)]
    disrupted = [item for history in histories for item in selection.disruptions(history)]
    clusters = {item.stream.cluster for item in (*selected, *disrupted)}
    # A name means another object in each cluster.
    if len(clusters) > 1 and _BY_OBJECT_NAME.intersection(by) and "cluster" not in by:
        by = ["cluster", *by]
    evictions = group_by(selected, lambda judged: tuple(GROUPINGS[name](judged) for name in by))
    cohort_of = _cohorts(histories)
    disruptions = group_by(disrupted, lambda item: tuple(_disruption_key(item, name, cohort_of) for name in by))
    lost = [
        *(loss for judged in selected for loss in lost_work(judged.eviction, checkpoint)),
        *(loss for item in disrupted for loss in disrupted_work(item.disruption, checkpoint)),
    ]
    return Stats(
        by=list(by),
        since=maybe_time(selection.period.since),
        until=maybe_time(selection.period.until),
        rows=_stats_rows(by, {key: count_fields(group, checkpoint) for key, group in evictions.items()}),
        total=StatsRow(**count_fields(selected, checkpoint)),
        disruptions=_stats_rows(by, {key: disruption_counts(group, checkpoint) for key, group in disruptions.items()}),
        disruptions_total=StatsRow(**disruption_counts(disrupted, checkpoint)),
        lost=hours(lost),
        notes=_notes(histories, selection),
    )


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


def _stats_rows(by: Sequence[str], groups: dict[tuple[str | None, ...], CountFields]) -> list[StatsRow]:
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
