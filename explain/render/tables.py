"""Arranges lists of figures as tables for people, for text and HTML alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..amounts import importance
from ..answers.base import Hours
from ..answers.evictions import AdminEviction, StatsRow
from ..answers.queues import FlavorHours, QueueHours, QueueState, ResourceState
from ..formats import duration, full_title, resource_time, stamp, time_unit, unit
from ..wording import word

_MOST_LEVELS = 12  # that a tree draws. A queue below those names its parent.
NOTHING = "-"
NO_LIMIT = "no limit"
_MOST_RESOURCES = 3


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    figures_from: int  # The columns from this one on hold numbers.
    note: str = ""  # how to read it


class Scale(NamedTuple):
    """One unit for a column of resource-hours."""

    resource: str
    name: str
    factor: int
    decimals: int

    @classmethod
    def fitting(cls, resource: str, cells: Iterable[Iterable[Hours]]) -> "Scale":
        """Chooses the unit and the decimals that give the largest cell about three digits."""
        largest = max((hours_of(cell, resource) for cell in cells), default=0)
        name, factor = time_unit(largest)
        decimals = 0 if name == "seconds" else _decimals(largest * factor)
        return cls(resource, f"{unit(resource)}-{name}", factor, decimals)

    def of(self, cell: Iterable[Hours]) -> str:
        value = hours_of(cell, self.resource) * self.factor
        smallest_shown = 10**-self.decimals
        return f"<{smallest_shown:g}" if 0 < value < smallest_shown / 2 else f"{value:,.{self.decimals}f}"


def _decimals(largest: float) -> int:
    if largest >= 100:
        return 0
    return 1 if largest >= 10 else 2


def hours_of(cell: Iterable[Hours], resource: str) -> float:
    return sum(hours.hours for hours in cell if hours.resource == resource)


def resources_in(cells: Iterable[Iterable[Hours]]) -> list[str]:
    return sorted({hours.resource for cell in cells for hours in cell}, key=importance)


def used_resources(rows: Iterable[QueueHours]) -> list[str]:
    return resources_in(cell for row in rows for cell in (row.used, row.idle))


def scarcest_only(queues: Iterable[QueueState]) -> list[QueueState]:
    """Keeps only the scarcest resource that each queue uses or has quota of."""

    def is_in_play(numbers: ResourceState) -> bool:
        return any(amount not in (None, "0") for amount in (numbers.nominal, numbers.subtree, numbers.used))

    def scarcest(queue: QueueState) -> list[ResourceState]:
        candidates = list(filter(is_in_play, queue.resources)) or queue.resources
        return [numbers for numbers in queue.resources if numbers.resource == candidates[0].resource]

    return [queue.with_resources(scarcest(queue)) for queue in queues]


def stats_table(by: Sequence[str], rows: Sequence[StatsRow], total: StatsRow, noun: str = "evictions") -> Table:
    scales = [Scale.fitting(resource, [total.lost]) for resource in resources_in([total.lost])[:_MOST_RESOURCES]]

    def labels(row: StatsRow) -> list[str]:
        return [getattr(row, grouping.replace("-", "_")) or NOTHING for grouping in by]

    def figures(row: StatsRow) -> list[str]:
        cells = [f"{row.count:,}", f"{row.workloads:,}", *(scale.of(row.lost) for scale in scales)]
        return [*cells, f"{row.unknown_cost:,}"] if total.unknown_cost else cells

    headings = [*by, noun, "workloads", *(f"{scale.name} lost" for scale in scales)]
    if total.unknown_cost:
        headings.append("cost unknown")
    total_labels = ["total", *("" for _ in by[1:])]
    body = [labels(row) + figures(row) for row in rows]
    return Table(headings, [*body, total_labels + figures(total)], figures_from=len(by))


def evictions_table(evictions: Sequence[AdminEviction]) -> Table:
    headings = ["time (UTC)", "id", "workload", "queue", "reason", "for", "verdict", "lost at most"]
    body = [_eviction_cells(eviction) for eviction in evictions]
    if len({eviction.cluster for eviction in evictions}) > 1:
        headings = ["cluster", *headings]
        body = [[eviction.cluster, *cells] for eviction, cells in zip(evictions, body, strict=True)]
    return Table(headings, body, figures_from=len(headings) - 1)


def _eviction_cells(eviction: AdminEviction) -> list[str]:
    victim = f"{eviction.workload.namespace}/{eviction.pod.name}" if eviction.pod else full_title(eviction.workload)
    reason = eviction.preemption_reason or "/".join(filter(None, (eviction.reason, eviction.underlying_cause)))
    if eviction.outcome != "released":
        reason += f" ({eviction.outcome})"
    if eviction.preemptor:
        preemptor = full_title(eviction.preemptor)
    else:
        preemptor = f"one of {len(eviction.candidates)}" if eviction.candidates else NOTHING
    verdict = eviction.verification.verdict if eviction.verification else NOTHING
    lost = _scarcest_loss(eviction.lost)
    return [
        stamp(eviction.time),
        eviction.id,
        victim,
        eviction.workload.queue or NOTHING,
        reason,
        preemptor,
        verdict,
        lost,
    ]


def _scarcest_loss(lost: list[Hours] | None) -> str:
    if lost is None:
        return "unknown"
    return resource_time(lost[0]) if lost else "0"


def usage_table(rows: Sequence[QueueHours], resource: str) -> Table:
    """A queue with several flavors of the resource has a line for each. Its waits are on the first."""
    scale = Scale.fitting(resource, (cell for row in rows for cell in (row.used, row.idle)))
    has_flavors = len({part.flavor for row in rows for part in _flavors_of(row, resource)}) > 1

    def lines(row: QueueHours) -> Iterator[list[str]]:
        waits = [
            NOTHING if wait is None else duration(wait) for wait in (row.median_wait_seconds, row.p95_wait_seconds)
        ]
        waits += f"{row.still_waiting:,}", duration(row.under_nominal_seconds)
        for part in _flavors_of(row, resource) or [row]:
            flavor = part.flavor if isinstance(part, FlavorHours) else NOTHING
            figures = map(scale.of, (part.used, part.borrowed, part.lent, part.idle))
            yield [row.queue, *([flavor] if has_flavors else []), *figures, *waits]
            waits = ["" for _ in waits]

    scheduler, labels = rows[0].scheduler, ["queue", "flavor"] if has_flavors else ["queue"]
    headings = [*labels, f"{scale.name} used", word(scheduler, "borrowed"), "lent", "idle"]
    headings += "median wait", "p95 wait", "still waiting", word(scheduler, "under")
    note = "The waits on a queue's first line are those for all of its flavors." if has_flavors else ""
    return Table(headings, [line for row in rows for line in lines(row)], len(labels), note)


def _flavors_of(row: QueueHours, resource: str) -> list[FlavorHours]:
    return [part for part in row.flavors if any(hours.resource == resource for hours in part.used)]


def tree(
    queues: Sequence[QueueState],
    resource_cells: Callable[[QueueState, ResourceState], dict[str, str | None]],
    queue_cells: Callable[[QueueState], dict[str, str]],
    counts: bool,
) -> Table:
    """Draws queues as a tree, with a row for each of their resources.

    The two callables give cells by their heading. A queue's own cells come last, and only on its first row.
    """
    lines: list[tuple[str, dict[str, str | None]]] = []  # each with its label and its cells
    queue_columns: list[str] = []
    for queue, (first_prefix, later_prefix) in zip(queues, _branches(queues), strict=True):
        cells_of_queue = {"running": f"{queue.reserving:,}", "waiting": f"{queue.pending:,}"} if counts else {}
        cells_of_queue |= queue_cells(queue)
        queue_columns = list(cells_of_queue)
        name = queue.name if queue.condition == "active" else f"{queue.name} ({queue.condition})"
        name += f" in {queue.parent}" if queue.depth > _MOST_LEVELS else ""
        first_row, *later_rows = [resource_cells(queue, numbers) for numbers in queue.resources] or [{}]
        lines.append((first_prefix + name, first_row | cells_of_queue))
        lines += [(later_prefix, cells) for cells in later_rows]
    resource_columns = dict.fromkeys(column for _, cells in lines for column in cells if column not in queue_columns)
    columns = [*resource_columns, *queue_columns]
    first_figure = columns.index("resource") + 1 if "resource" in columns else 0
    headings = columns.copy()
    resources = {cells["resource"] for _, cells in lines if "resource" in cells}
    if len(resources) == 1:  # The only resource is named in the next heading, and needs no column.
        columns.remove("resource")
        headings.remove("resource")
        first_figure -= 1
        headings[first_figure] = f"{resources.pop()} {headings[first_figure]}"
    body = [[label, *(_cell(cells, column) for column in columns)] for label, cells in lines]
    return Table(["queue", *headings], body, first_figure + 1)


def _cell(cells: dict[str, str | None], column: str) -> str:
    """A column that the row does not have stays blank, and one in which it has no value shows that."""
    value = cells.get(column, "")
    return NOTHING if value is None else value


def _branches(queues: Sequence[QueueState]) -> list[tuple[str, str]]:
    """For queues listed depth first, gives the lines drawn before each one's first row and before its later rows."""
    prefixes: list[tuple[str, str]] = []
    continuing: set[int] = set()  # the depths at which a sibling follows
    for queue in reversed(queues):
        level = min(queue.depth, _MOST_LEVELS)
        bars = ["│  " if depth in continuing else "   " for depth in range(1, level + 2)]
        fork = "├─ " if level in continuing else "└─ "
        ancestors_bars = "".join(bars[: level - 1])
        prefixes.append((ancestors_bars + fork if level else "", "".join(bars)))
        continuing = {depth for depth in continuing if depth < level} | {level}
    return prefixes[::-1]
