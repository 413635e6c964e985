"""Lists and searches workloads."""

from collections.abc import Sequence
from typing import TypedDict

from ..projector.history import History
from ..projector.rows import WorkloadRow
from .amounts import maybe_time
from .answers.explanations import ListedWorkload
from .explanation_fields import public_state
from .lookup import Match, matches_of
from .stops import stop_fields
from .viewer import Viewer, as_workload


class PageFields(TypedDict):
    items: list[ListedWorkload]
    total: int
    next_offset: int | None


def workload_page(viewers: Sequence[Viewer[History]], search: str | None, limit: int, offset: int) -> PageFields:
    """Gives the newest first. There is a viewer for each scheduler and cluster.

    `search` is a part of a job's name, or anything that `why` takes, such as a pod's name or an eviction's id.
    """
    name_part = (search or "").rpartition("/")[2].lower()
    end = offset + limit
    matches: list[Match] = []
    total = 0
    for viewer in viewers:
        named = [match.row.uid for match in matches_of([viewer], search)] if search else []
        rows, count = viewer.history.workloads.search(viewer.tenancy, name_part, named, end)
        matches += [Match(viewer.history, row) for row in rows]
        total += count
    matches.sort(key=lambda match: -(match.row.created or 0))
    items = [_listed(history, row) for history, row, *_ in matches[offset:end]]
    return PageFields(items=items, total=total, next_offset=end if end < total else None)


def has_waiting_pods(history: History, row: WorkloadRow) -> bool:
    return row.phase == "running" and bool(history.pods.without_node(row))


def _listed(history: History, row: WorkloadRow) -> ListedWorkload:
    totals = stop_fields(history.evictions.judged_of(row.uid), history.disruptions.of(row.uid), None)["totals"]
    return ListedWorkload(
        cluster=history.cluster,
        workload=as_workload(row, history.queue_of(row)),
        state=public_state(row.phase),
        created=maybe_time(row.created),
        evictions=totals.evictions,
        evicted_pods=totals.evicted_pods,
        disruptions=totals.disruptions,
        has_waiting_pods=has_waiting_pods(history, row),
    )
