"""Lists and searches workloads."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict

from ..projector.history import History
from ..projector.rows import WorkloadRow
from .amounts import maybe_time
from .answers.base import Note
from .answers.explanations import ListedWorkload
from .explanation_fields import public_state
from .lookup import matches_of
from .notes import distinct, staleness_notes
from .stops import stop_fields
from .viewer import Viewer, as_workload


class PageFields(TypedDict):
    items: list[ListedWorkload]
    total: int
    next_offset: int | None
    notes: list[Note]


class Source(NamedTuple):
    """One scheduler of one cluster, as someone may see it."""

    viewer: Viewer[History]
    covered: Callable[[Viewer[History], WorkloadRow], Sequence[WorkloadRow]]  # as in `Explainer`


def workload_page(sources: Sequence[Source], search: str | None, limit: int, offset: int) -> PageFields:
    """Gives the newest first. Each counts the stops that its explanation tells.

    `search` is a part of a job's name, or anything that `why` takes, such as a pod's name or an eviction's id.
    """
    name_part = (search or "").rpartition("/")[2].lower()
    end = offset + limit
    matches: list[tuple[Source, WorkloadRow]] = []
    total = 0
    for source in sources:
        viewer = source.viewer
        named = [match.row.uid for match in matches_of([viewer], search)] if search else []
        rows, count = viewer.history.workloads.search(viewer.tenancy, name_part, named, end)
        matches += [(source, row) for row in rows]
        total += count
    matches.sort(key=lambda match: -(match[1].created or 0))
    items = [_listed(viewer.history, row, covered(viewer, row)) for (viewer, covered), row in matches[offset:end]]
    notes = distinct(staleness_notes(source.viewer.history) for source in sources)
    return PageFields(items=items, total=total, next_offset=end if end < total else None, notes=notes)


def has_waiting_pods(history: History, row: WorkloadRow) -> bool:
    return row.phase == "running" and bool(history.pods.without_node(row))


def is_waiting(history: History, row: WorkloadRow) -> bool:
    """Wholly or in part."""
    return row.phase in ("waiting", "held", "reserved") or has_waiting_pods(history, row)


def _listed(history: History, row: WorkloadRow, covered: Sequence[WorkloadRow]) -> ListedWorkload:
    evictions = [judged for other in covered for judged in history.evictions.judged_of(other.uid)]
    disrupted = [item for other in covered for item in history.disruptions.of(other.uid)]
    totals = stop_fields(evictions, disrupted, None)["totals"]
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
