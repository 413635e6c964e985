"""Lays out a what-if, for text and HTML alike."""

from collections.abc import Callable
from dataclasses import dataclass

from ..answers.whatif import Figures, WhatIf
from ..formats import duration, unit
from ..whatif.comparison import figures_of
from ..wording import rows, say
from .sections import Section
from .tables import NOTHING, Scale, Table, hours_of, resources_in

_MOST_JOBS = 8
_MOST_QUEUES = 40
Pair = tuple[Figures, Figures]  # the baseline, and the changed


@dataclass(frozen=True)
class Column:
    heading: str
    value: Callable[[Figures], float]
    written: Callable[[float], str] = "{:,.0f}".format
    applies: Callable[[Figures], bool] = bool

    def cell(self, figures: Figures) -> str:
        return self.written(self.value(figures)) if self.applies(figures) else NOTHING


def sections(answer: WhatIf) -> list[Section]:
    shown, reasons = pairs(answer), sorted({*answer.baseline.total.by_reason, *answer.changed.total.by_reason})
    left = len({each.queue for side in (answer.baseline, answer.changed) for each in side.queues}) - len(shown)
    title = "By queue, baseline → changed" + f", leaving out {left:,} idle or least changed" * bool(left)
    by_reason = [Column(reason, lambda each, key=reason: each.by_reason.get(key, 0)) for reason in reasons]
    hit = [pair for pair in shown if pair[0].preemptions or pair[1].preemptions]
    found = [
        Section(answer.summary, rows("whatif.about", answer), _differences(answer)),
        Section(f"{title}:", [], _table(answer, shown, columns(answer))),
        Section("Preemptions by reason:", [], _table(answer, hit, by_reason)),
        Section("Worse off:", rows("whatif.worse-off", answer)[:_MOST_QUEUES]),
        Section("Jobs:", rows("whatif.jobs", answer, _MOST_JOBS)),
        Section("Preemption loops:", rows("whatif.loops", answer)),
        Section("How far to trust this:", rows("whatif.assumptions", answer)),
    ]
    return [each for each in found if each.rows or each.queues]


def pairs(answer: WhatIf) -> list[Pair]:
    """Of the queues that had jobs, those that change most."""
    names = {q.queue for side in (answer.baseline, answer.changed) for q in side.queues if q.admitted + q.not_admitted}
    found = [(figures_of(answer.baseline, name), figures_of(answer.changed, name)) for name in names]

    def change(pair: Pair) -> tuple[float, float, str]:
        counts = [(each.preemptions or 0) + each.not_admitted for each in pair]
        waits = [each.median_wait_seconds or 0 for each in pair]
        return -abs(counts[1] - counts[0]), -abs(waits[1] - waits[0]), pair[0].queue or ""

    return sorted(sorted(found, key=change)[:_MOST_QUEUES], key=lambda pair: pair[0].queue or "")


def columns(answer: WhatIf) -> list[Column]:
    if answer.method == "re-judged":
        return [Column("enqueued", lambda each: each.admitted), Column("refused", lambda each: each.not_admitted)]
    totals = answer.baseline.total, answer.changed.total
    found = [Column("preemptions", lambda each: each.preemptions or 0)]
    for name in resources_in(each.lost for each in totals)[:1]:
        scale = Scale.fitting(name, (each.lost for each in totals))
        written = f"{{:,.{scale.decimals}f}}".format
        found.append(Column(f"{scale.name} lost", lambda e, s=scale: hours_of(e.lost, s.resource) * s.factor, written))
    found.append(Column("median wait", lambda each: round(each.median_wait_seconds or 0), duration))
    found.append(Column("p95 wait", lambda each: round(each.p95_wait_seconds or 0), duration))
    found += map(_utilisation, resources_in(each.used for each in totals)[:1])
    return [*found, Column("never admitted", lambda each: each.not_admitted)]


def _utilisation(resource: str) -> Column:
    return Column(
        f"{unit(resource)} use of nominal",
        lambda each: 100 * each.utilisation.get(resource, 0),
        "{:,.0f}%".format,
        lambda each: resource in each.utilisation or not hours_of(each.used, resource),
    )


def _table(answer: WhatIf, shown: list[Pair], of: list[Column]) -> Table | None:
    def row(pair: Pair) -> list[str]:
        cells = (dict.fromkeys(column.cell(each) for each in pair) for column in of)
        return [pair[0].queue or "all", *(" → ".join(cell) for cell in cells)]

    body = [row(pair) for pair in (*shown, (answer.baseline.total, answer.changed.total))]
    return Table(["queue", *(column.heading for column in of)], body, 1) if shown else None


def _differences(answer: WhatIf) -> Table:
    body = [
        [
            say("whatif.name", each) + (f" in {each.queue}" if each.queue else ""),
            *(say("whatif.value", each, figure) for figure in (each.recorded, each.baseline, each.changed)),
            say("whatif.value", each, each.error) if each.error else NOTHING,
        ]
        for each in answer.differences
    ]
    return Table(["", "recorded", "baseline", "changed", "error"], body, 1)
