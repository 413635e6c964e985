"""Lays out the answers of a scheduler that has no layout of its own."""

from collections.abc import Sequence

from ..answers.evictions import Explained
from ..answers.explanations import Explanation
from ..answers.queues import QueueState, ResourceState
from ..formats import TimeUnit
from ..wording import rows
from .sections import Section
from .tables import Table, tree


def present(answer: Explanation) -> list[Section]:
    return [Section("", rows("generic.pending_details", answer.pending))] if answer.pending else []


def incident(eviction: Explained, unit: TimeUnit | None) -> Section:
    return Section(eviction.summary, rows("generic.eviction_details", eviction, unit))


def tree_table(queues: Sequence[QueueState], counts: bool) -> Table:
    def resource_cells(queue: QueueState, numbers: ResourceState) -> dict[str, str | None]:
        return {"resource": numbers.resource, "quota": numbers.nominal, "used": numbers.used}

    return tree(queues, resource_cells, lambda queue: {}, counts)
