"""Which queue preempts which."""

from collections import Counter

from ...projector.queries.evictions import Judged
from ..answers.reports import Matrix, MatrixCell
from ..evictions import count_fields, group_by
from .common import Omissions

_SIDE = 14


def matrix(evictions: list[Judged], checkpoint: int | None, omitted: Omissions) -> Matrix:
    def most_frequent(what: str, queues: list[str | None]) -> list[str | None]:
        counts = Counter(filter(None, queues))
        listed = omitted.cut(what, sorted(counts, key=lambda name: (-counts[name], name)), _SIDE)
        has_others = not set(queues).issubset(listed)
        return [*listed, None] if has_others else [*listed]

    preempting = most_frequent("preempting queues", [judged.verdict.preemptor_queue for judged in evictions])
    preempted = most_frequent("preempted queues", [judged.eviction.queue for judged in evictions])

    def row_of(judged: Judged) -> str | None:
        return judged.verdict.preemptor_queue if judged.verdict.preemptor_queue in preempting else None

    def column_of(judged: Judged) -> str | None:
        return judged.eviction.queue if judged.eviction.queue in preempted else None

    def cell(group: list[Judged], row: str | None = None, column: str | None = None) -> MatrixCell:
        inferred = sum(map(_is_inferred, group))
        return MatrixCell(preempting_queue=row, queue=column, inferred=inferred, **count_fields(group, checkpoint))

    rows, columns = group_by(evictions, row_of), group_by(evictions, column_of)
    cells = group_by(evictions, lambda judged: (row_of(judged), column_of(judged)))
    return Matrix(
        preempting=preempting,
        preempted=preempted,
        cells=[cell(group, row, column) for (row, column), group in cells.items()],
        caused=[cell(rows[row], row=row) for row in preempting],
        suffered=[cell(columns[column], column=column) for column in preempted],
        total=cell(evictions),
        counts_pods=any(judged.eviction.pod_uid for judged in evictions),
    )


def _is_inferred(judged: Judged) -> bool:
    """A scheduler that evicts single pods names no preemptor."""
    return judged.eviction.pod_uid is not None and judged.verdict.preemptor_queue is not None
