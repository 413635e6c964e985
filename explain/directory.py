"""The names that were recorded, for the service's controls and links."""

from collections.abc import Sequence
from typing import NamedTuple

from ..projector.history import History
from ..projector.moment import FOREVER


class Directory(NamedTuple):
    """Each list is sorted. The namespaces are those that exist, and those that had workloads."""

    schedulers: list[str]
    namespaces: list[str]
    queues: list[str]
    cohorts: list[str]  # or parent queues


def directory(histories: Sequence[History]) -> Directory:
    namespaces: set[str] = set()
    queues: set[str] = set()
    cohorts: set[str | None] = set()
    for history in histories:
        namespaces.update(row.name for row in history.cluster_objects.namespaces() if row.to_version == FOREVER)
        namespaces.update(history.workloads.distinct("namespace"))
        layout = history.layout()
        queues.update(layout.queues, history.workloads.distinct("queue"))
        cohorts.update(layout.parents, (queue.parent for queue in layout.queues.values()))
    schedulers = {history.stream.scheduler for history in histories}
    return Directory(sorted(schedulers), sorted(namespaces), sorted(queues), sorted(filter(None, cohorts)))
