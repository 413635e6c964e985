"""Lays out a what-if, for text and HTML alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ..answers.whatif import Figures, WhatIf
from ..formats import duration, unit
from ..whatif.comparison import figures_of
from ..wording import rows, say
from .sections import Section
from .tables import NOTHING, Scale, Table, hours_of, resources_in

_MOST_JOBS = 8
_MOST_QUEUES = 40


class Pair(NamedTuple):
    """One queue's figures without the change, and with it."""

    baseline: Figures
    changed: Figures


@dataclass(frozen=True)
class Column:
    """One figure to show of each queue: how to get it, how to write it, and whether the queue has it."""

    heading: str
    value: Callable[[Figures], float]
    written: Callable[[float], str] = "{:,.0f}".format
    applies: Callable[[Figures], bool] = lambda figures: True

    def cell(self, figures: Figures) -> str:
        return self.written(self.value(figures)) if self.applies(figures) else NOTHING


def sections(answer: WhatIf) -> list[Section]:
    shown = pairs(answer)
    all_queues = {figures.queue for figures in (*answer.baseline.queues, *answer.changed.queues)}
    title = "By queue, baseline → changed"
    if left_out := len(all_queues) - len(shown):
        title += f", leaving out {left_out:,} idle or least changed"
    reasons = sorted({*answer.baseline.total.by_reason, *answer.changed.total.by_reason})
    preempted = [pair for pair in shown if pair.baseline.preemptions or pair.changed.preemptions]
    candidates = [
        Section(answer.summary, rows("whatif.about", answer), _differences_table(answer)),
        Section(f"{title}:", [], _queues_table(answer, shown, columns(answer))),
        Section("Preemptions by reason:", [], _queues_table(answer, preempted, list(map(_reason_column, reasons)))),
        Section("Worse off:", rows("whatif.worse-off", answer)[:_MOST_QUEUES]),
        Section("Jobs:", rows("whatif.jobs", answer, _MOST_JOBS)),
        Section("Preemption loops:", rows("whatif.loops", answer)),
        Section("How far to trust this:", rows("whatif.assumptions", answer)),
    ]
    return [section for section in candidates if section.rows or section.queues]


def pairs(answer: WhatIf) -> list[Pair]:
    """Of the queues that had jobs, gives those that change most, in order of name."""
    all_figures = (*answer.baseline.queues, *answer.changed.queues)
    with_jobs = {figures.queue for figures in all_figures if figures.admitted or figures.not_admitted}
    all_pairs = [Pair(figures_of(answer.baseline, queue), figures_of(answer.changed, queue)) for queue in with_jobs]
    most_changed = sorted(all_pairs, key=_most_changed_first)[:_MOST_QUEUES]
    return sorted(most_changed, key=lambda pair: pair.baseline.queue or "")


def _most_changed_first(pair: Pair) -> tuple[float, float, str]:
    def setbacks(figures: Figures) -> int:
        return (figures.preemptions or 0) + figures.not_admitted

    setbacks_change = setbacks(pair.changed) - setbacks(pair.baseline)
    wait_change = (pair.changed.median_wait_seconds or 0) - (pair.baseline.median_wait_seconds or 0)
    return -abs(setbacks_change), -abs(wait_change), pair.baseline.queue or ""


def columns(answer: WhatIf) -> list[Column]:
    if answer.method == "re-judged":
        return [
            Column("enqueued", lambda figures: figures.admitted),
            Column("refused", lambda figures: figures.not_admitted),
        ]
    totals = Pair(answer.baseline.total, answer.changed.total)
    scarcest_lost = resources_in(figures.lost for figures in totals)[:1]
    scarcest_used = resources_in(figures.used for figures in totals)[:1]
    return [
        Column("preemptions", lambda figures: figures.preemptions or 0),
        *(_lost_column(resource, totals) for resource in scarcest_lost),
        Column("median wait", lambda figures: round(figures.median_wait_seconds or 0), duration),
        Column("p95 wait", lambda figures: round(figures.p95_wait_seconds or 0), duration),
        *(_utilisation_column(resource) for resource in scarcest_used),
        Column("never admitted", lambda figures: figures.not_admitted),
    ]


def _reason_column(reason: str) -> Column:
    return Column(reason, lambda figures: figures.by_reason.get(reason, 0))


def _lost_column(resource: str, totals: Pair) -> Column:
    scale = Scale.fitting(resource, (figures.lost for figures in totals))
    return Column(
        heading=f"{scale.name} lost",
        value=lambda figures: hours_of(figures.lost, resource) * scale.factor,
        written=lambda value: f"{value:,.{scale.decimals}f}",
    )


def _utilisation_column(resource: str) -> Column:
    return Column(
        heading=f"{unit(resource)} use of nominal",
        value=lambda figures: 100 * figures.utilisation.get(resource, 0),
        written="{:,.0f}%".format,
        applies=lambda figures: resource in figures.utilisation or not hours_of(figures.used, resource),
    )


def _queues_table(answer: WhatIf, queues: list[Pair], shown_columns: list[Column]) -> Table | None:
    if not queues:
        return None

    def cell(column: Column, pair: Pair) -> str:
        before, after = column.cell(pair.baseline), column.cell(pair.changed)
        return before if before == after else f"{before} → {after}"

    with_total = [*queues, Pair(answer.baseline.total, answer.changed.total)]
    body = [[pair.baseline.queue or "all", *(cell(column, pair) for column in shown_columns)] for pair in with_total]
    return Table(["queue", *(column.heading for column in shown_columns)], body, figures_from=1)


def _differences_table(answer: WhatIf) -> Table:
    body: list[list[str]] = []
    for difference in answer.differences:
        name = say("whatif.name", difference) + (f" in {difference.queue}" if difference.queue else "")
        figures = difference.recorded, difference.baseline, difference.changed
        error = say("whatif.value", difference, difference.error) if difference.error else NOTHING
        body.append([name, *(say("whatif.value", difference, figure) for figure in figures), error])
    return Table(["", "recorded", "baseline", "changed", "error"], body, figures_from=1)
