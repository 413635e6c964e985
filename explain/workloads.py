"""Lists and searches workloads."""

from typing import Any

from ..projector.history import History
from .amounts import maybe_time
from .answers.explanations import ListedWorkload
from .lives import public_state
from .viewer import as_workload


def workloads(
    histories: list[History], namespace: str | None, search: str | None, limit: int, offset: int
) -> dict[str, Any]:
    """The fields of a page of them, the newest first."""
    words = (search or "").rpartition("/")[2].lower()
    found = [(history, *history.search(namespace, words, offset + limit)) for history in histories]
    rows = sorted(((h, row) for h, each, _ in found for row in each), key=lambda pair: -(pair[1].created or 0))
    total = sum(count for *_, count in found)
    items = [
        ListedWorkload(
            cluster=history.cluster,
            workload=as_workload(row, history.queue_of(row)),
            state=public_state(row.phase),
            created=maybe_time(row.created),
            evictions=len(history.evictions("uid = ?", row.uid)),
        )
        for history, row in rows[offset : offset + limit]
    ]
    return {"items": items, "total": total, "next_offset": offset + limit if offset + limit < total else None}
