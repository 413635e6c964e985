"""The names that were recorded, for the service's controls and links."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..projector.history import History
from ..projector.moment import FOREVER


class Directory(NamedTuple):
    """All is sorted by name. The namespaces are those that exist, and those that had workloads."""

    clusters: list[str]
    schedulers: list[str]
    namespaces: list[str]
    queues: Mapping[str, str]  # each with its scheduler
    cohorts: Mapping[str, str]  # or parent queues

    def scheduler_of(self, queue_or_cohort: str | None) -> str | None:
        return self.queues.get(queue_or_cohort or "") or self.cohorts.get(queue_or_cohort or "")


def directory(histories: Sequence[History]) -> Directory:
    """Apart from the clusters' names, it covers the cluster that was recorded last."""
    covered = [history for history in histories if history.cluster == histories[-1].cluster]
    namespaces: set[str] = set()
    queues: dict[str, str] = {}
    cohorts: dict[str, str] = {}
    for history in covered:
        namespaces.update(row.name for row in history.cluster_objects.namespaces() if row.to_version == FOREVER)
        namespaces.update(history.workloads.distinct("namespace"))
        layout, scheduler = history.layout(), history.stream.scheduler
        queues |= dict.fromkeys([*layout.queues, *history.workloads.distinct("queue")], scheduler)
        parents = [queue.parent for queue in layout.queues.values() if queue.parent]
        cohorts |= dict.fromkeys([*layout.parents, *parents], scheduler)
    return Directory(
        clusters=sorted({history.cluster for history in histories}),
        schedulers=sorted(history.stream.scheduler for history in covered),
        namespaces=sorted(namespaces),
        queues=dict(sorted(queues.items())),
        cohorts=dict(sorted(cohorts.items())),
    )
