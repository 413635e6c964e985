"""Lays showback out as a table, for text and HTML alike."""

from ..answers.showback import LABEL, Showback, ShowbackRow
from .tables import Scale, Table, resources_in


def showback_table(answer: Showback) -> Table:
    """It ends with each flavor's total, and with prices also with that of all."""
    has_flavors = any(row.flavor for row in answer.totals)
    by = [name for name in answer.by if name != "flavor" or has_flavors] or ["flavor"]
    cells = [cell for row in answer.totals for cell in (row.used, row.lost)]
    scales = [Scale.fitting(resource, cells) for resource in resources_in(cells)]
    has_costs = answer.cost is not None

    def figures(row: ShowbackRow) -> list[str]:
        held = resources_in([row.used, row.lost])
        spent = [scale.of(cell) if scale.resource in held else "" for scale in scales for cell in (row.used, row.lost)]
        return spent + (_costs(row) if has_costs else [])

    def total(flavor: str) -> list[str]:
        return ["total", *(flavor if name == "flavor" else "" for name in by[1:])]

    body = [[row.value_of(name) or "(none)" for name in by] + figures(row) for row in answer.rows]
    if by != ["flavor"]:
        body += [total(row.flavor or "(none)") + figures(row) for row in answer.totals]
    if has_costs and answer.totals[1:]:
        body.append(total("all") + ["" for _ in scales] * 2 + _costs(answer))
    headings = [name.removeprefix(LABEL) for name in by]
    headings += [f"{scale.name} {what}" for scale in scales for what in ("used", "lost")]
    note = "Use is the quota that was held. What evictions and disruptions lost is an upper bound."
    return Table(headings + (["cost", "cost of the loss"] if has_costs else []), body, len(by), note)


def _costs(priced: Showback | ShowbackRow) -> list[str]:
    return ["no price" if cost is None else f"{cost:,.2f}" for cost in (priced.cost, priced.lost_cost)]
