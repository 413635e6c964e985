"""Lays out the answers of a scheduler that has no layout of its own."""

from collections.abc import Sequence

from ..answers.evictions import Explained
from ..answers.explanations import Explanation
from ..answers.queues import QueueState, ResourceState
from ..wording import rows, say
from .sections import Section, closing
from .tables import Table, tree


def sections(answer: Explanation) -> list[Section]:
    lead = say("generic.present", answer)
    pending_rows = rows("generic.pending_details", answer.pending) if answer.pending else []
    if not answer.evictions:
        return [Section(answer.summarise_scheduling(), pending_rows), *closing(answer, [])]
    *earlier, latest = answer.evictions
    earlier_rows = [row for eviction in earlier for row in rows("generic.in_brief", eviction)]
    return [incident(latest), Section(lead, pending_rows), *closing(answer, earlier_rows)]


def incident(eviction: Explained) -> Section:
    return Section(eviction.summary, rows("generic.eviction_details", eviction))


def tree_table(queues: Sequence[QueueState], counts: bool) -> Table:
    def resource_cells(queue: QueueState, numbers: ResourceState) -> dict[str, str | None]:
        return {"resource": numbers.resource, "quota": numbers.nominal, "used": numbers.used}

    return tree(queues, resource_cells, lambda queue: {}, counts)
