"""Lists and counts evictions, from their rows alone."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypedDict, TypeVar

from ..events.errors import QueuewhyError
from ..events.times import format_time
from ..projector.history import History
from ..projector.queries.evictions import Judged
from .amounts import lost_hours, maybe_time
from .answers.base import Hours
from .answers.evictions import AdminEviction, Evictions, Stats, StatsRow
from .eviction_fields import admin_eviction_fields
from .notes import cluster_notes, distinct
from .reasons import exact_reason, family
from .selection import Selection
from .viewer import AdminViewer

Key = TypeVar("Key", bound=Hashable)

GROUPINGS: dict[str, Callable[[Judged], str | None]] = {
    "reason": lambda judged: exact_reason(judged.eviction),
    "family": lambda judged: family(judged.eviction),
    "queue": lambda judged: judged.eviction.queue,
    "preempting-queue": lambda judged: judged.verdict.preemptor_queue,
    "cohort": lambda judged: judged.verdict.cohort,
    "namespace": lambda judged: judged.victim.namespace,
    "day": lambda judged: format_time(judged.eviction.time).partition("T")[0],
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
        notes=distinct(cluster_notes(history, selection.period) for history in histories),
    )


def stats(histories: list[History], by: Sequence[str], selection: Selection, checkpoint: int | None) -> Stats:
    selected = [judged for history in histories for judged in selection.evictions(history)]
    clusters = {judged.stream.cluster for judged in selected}
    # A name means another object in each cluster.
    if len(clusters) > 1 and _BY_OBJECT_NAME.intersection(by) and "cluster" not in by:
        by = ["cluster", *by]
    return Stats(
        by=list(by),
        since=maybe_time(selection.period.since),
        until=maybe_time(selection.period.until),
        rows=_stats_rows(selected, by, checkpoint),
        total=StatsRow(**count_fields(selected, checkpoint)),
        notes=distinct(cluster_notes(history, selection.period) for history in histories),
    )


def groupings(by: str | Iterable[str]) -> list[str]:
    """Reads the names of groupings, which may be joined by commas, and written with underscores."""
    words = ",".join([by] if isinstance(by, str) else by).replace("_", "-").split(",")
    return list(dict.fromkeys(word.strip() for word in words))


def group_by(evictions: Iterable[Judged], key: Callable[[Judged], Key]) -> dict[Key, list[Judged]]:
    groups: defaultdict[Key, list[Judged]] = defaultdict(list)
    for judged in evictions:
        groups[key(judged)].append(judged)
    return dict(groups)


def count_fields(evictions: list[Judged], checkpoint: int | None) -> CountFields:
    rows = [judged.eviction for judged in evictions]
    return CountFields(
        count=len(rows),
        workloads=len({(judged.stream, judged.eviction.uid) for judged in evictions}),
        lost=lost_hours(rows, checkpoint),
        unknown_cost=sum(row.lost_seconds is None for row in rows),
    )


def _stats_rows(evictions: list[Judged], by: Sequence[str], checkpoint: int | None) -> list[StatsRow]:
    """Days come in order of time, and other groups the most frequent first."""
    if unknown := [name for name in by if name not in GROUPINGS]:
        raise QueuewhyError(f"Evictions cannot be grouped by {unknown[0]!r}. Choose from {', '.join(GROUPINGS)}.")
    groups = group_by(evictions, lambda judged: tuple(GROUPINGS[name](judged) for name in by))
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
            **count_fields(groups[key], checkpoint),
        )
        rows.append(row)
    return sorted(rows, key=lambda row: (row.day or "", -row.count))
