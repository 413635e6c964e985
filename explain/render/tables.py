"""Arranges lists of figures as tables for people, for text and HTML alike."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..amounts import importance
from ..answers.base import Hours
from ..answers.evictions import AdminEviction, StatsRow
from ..answers.queues import QueueHours, QueueState, ResourceState
from ..formats import duration, full_title, resource_time, stamp, time_unit, unit
from ..wording import word

NOTHING = "-"
_MOST_RESOURCES = 3


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    figures_from: int  # The columns from this one on hold numbers.


class Scale(NamedTuple):
    """One unit for a column of resource-hours."""

    resource: str
    name: str
    factor: int
    decimals: int

    @classmethod
    def fitting(cls, resource: str, cells: Iterable[Iterable[Hours]]) -> "Scale":
        most = max((hours_of(cell, resource) for cell in cells), default=0)
        name, factor = time_unit(most)
        decimals = 0 if most * factor >= 100 or name == "seconds" else 1 if most * factor >= 10 else 2
        return cls(resource, f"{unit(resource)}-{name}", factor, decimals)

    def of(self, cell: Iterable[Hours]) -> str:
        value, least = hours_of(cell, self.resource) * self.factor, 10**-self.decimals
        return f"<{least:g}" if 0 < value < least / 2 else f"{value:,.{self.decimals}f}"


def hours_of(cell: Iterable[Hours], resource: str) -> float:
    return sum(each.hours for each in cell if each.resource == resource)


def resources_in(cells: Iterable[Iterable[Hours]]) -> list[str]:
    return sorted({each.resource for cell in cells for each in cell}, key=importance)


def used_resources(rows: Iterable[QueueHours]) -> list[str]:
    return resources_in(cell for row in rows for cell in (row.used, row.idle))


def scarcest_only(queues: Iterable[QueueState]) -> list[QueueState]:
    """Of the resources that a node has a quota of, or uses."""

    def scarcest(node: QueueState) -> list[ResourceState]:
        in_play = (r.resource for r in node.resources if {r.nominal, r.subtree, r.used} - {None, "0"})
        name = next(in_play, None) or next((each.resource for each in node.resources), None)
        return [each for each in node.resources if each.resource == name]

    return [node.with_resources(scarcest(node)) for node in queues]


def stats_table(by: Sequence[str], rows: Sequence[StatsRow], total: StatsRow) -> Table:
    scales = [Scale.fitting(name, [total.lost]) for name in resources_in([total.lost])[:_MOST_RESOURCES]]
    unknown = ["cost unknown"] if total.unknown_cost else []

    def figures(row: StatsRow) -> list[str]:
        lost = (scale.of(row.lost) for scale in scales)
        return [f"{row.count:,}", f"{row.workloads:,}", *lost, *(f"{row.unknown_cost:,}" for _ in unknown)]

    body = [[*(getattr(row, name.replace("-", "_")) or NOTHING for name in by), *figures(row)] for row in rows]
    headings = [*by, "evictions", "workloads", *(f"{scale.name} lost" for scale in scales), *unknown]
    return Table(headings, [*body, ["total", *[""] * (len(by) - 1), *figures(total)]], len(by))


def evictions_table(items: Sequence[AdminEviction]) -> Table:
    def row(each: AdminEviction) -> list[str]:
        reason = each.preemption_reason or "/".join(filter(None, (each.reason, each.underlying_cause)))
        return [
            stamp(each.time),
            each.id,
            f"{each.workload.namespace}/{each.pod.name}" if each.pod else full_title(each.workload),
            each.workload.queue or NOTHING,
            reason + ("" if each.outcome == "released" else f" ({each.outcome})"),
            full_title(each.preemptor)
            if each.preemptor
            else f"one of {len(each.candidates)}"
            if each.candidates
            else NOTHING,
            each.verification.verdict if each.verification else NOTHING,
            "unknown" if each.lost is None else resource_time(each.lost[0]) if each.lost else "0",
        ]

    headings = ["time (UTC)", "id", "workload", "queue", "reason", "for", "verdict", "lost at most"]
    if len({each.cluster for each in items}) > 1:
        return Table(["cluster", *headings], [[each.cluster, *row(each)] for each in items], 8)
    return Table(headings, [row(each) for each in items], 7)


def usage_table(rows: Sequence[QueueHours], resource: str) -> Table:
    scale = Scale.fitting(resource, (cell for row in rows for cell in (row.used, row.idle)))
    body = [
        [
            row.queue,
            *(scale.of(cell) for cell in (row.used, row.borrowed, row.lent, row.idle)),
            *(NOTHING if wait is None else duration(wait) for wait in (row.median_wait_seconds, row.p95_wait_seconds)),
            f"{row.still_waiting:,}",
            duration(row.under_nominal_seconds),
        ]
        for row in rows
    ]
    waits = ["median wait", "p95 wait", "still waiting", word(rows[0].scheduler, "under")]
    return Table(["queue", f"{scale.name} used", word(rows[0].scheduler, "borrowed"), "lent", "idle", *waits], body, 1)


def tree(
    queues: Sequence[QueueState],
    of_resource: Callable[[QueueState, ResourceState], dict[str, str | None]],
    of_node: Callable[[QueueState], dict[str, str]],
    counts: bool,
) -> Table:
    """Each callable gives cells by their heading. A node's own are written on its first row."""
    lines: list[tuple[str, dict[str, str | None]]] = []
    ending: list[str] = []
    for node, (first, rest) in zip(queues, branches(queues), strict=True):
        own = ({"running": f"{node.reserving:,}", "waiting": f"{node.pending:,}"} if counts else {}) | of_node(node)
        cells, ending = [of_resource(node, each) for each in node.resources] or [{}], list(own)
        lines.append(
            (first + node.name + ("" if node.condition == "active" else f" ({node.condition})"), cells[0] | own)
        )
        lines += [(rest, each) for each in cells[1:]]
    keys = [*dict.fromkeys(key for _, cells in lines for key in cells if key not in ending), *ending]
    headings, named = keys.copy(), keys.index("resource") + 1 if "resource" in keys else 0
    if len(resources := {cells["resource"] for _, cells in lines if "resource" in cells}) == 1:
        named -= 1
        headings[named : named + 2] = [f"{resources.pop()} {headings[named + 1]}"]
        del keys[named]
    body = [[name, *((cells[key] or NOTHING) if key in cells else "" for key in keys)] for name, cells in lines]
    return Table(["queue", *headings], body, named + 1)


def branches(queues: Sequence[QueueState]) -> list[tuple[str, str]]:
    """For nodes listed depth first, the lines drawn before each one's first row and before its other rows."""
    drawn: list[tuple[str, str]] = []
    continuing: set[int] = set()  # the depths at which a sibling follows
    for node in reversed(queues):
        bars = ["│  " if depth in continuing else "   " for depth in range(1, node.depth + 2)]
        fork = "├─ " if node.depth in continuing else "└─ "
        drawn.append(("".join(bars[:-2]) + fork if node.depth else "", "".join(bars)))
        continuing = {depth for depth in continuing if depth < node.depth} | {node.depth}
    return drawn[::-1]
