"""Lays out a what-if, for text and HTML alike."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..answers.differences import Difference, Interval
from ..answers.whatif import WhatIf
from ..formats import number, time_unit, unit
from ..wording import rows, say
from .sections import Section
from .tables import Table

_MOST_JOBS = 8
_MOST_QUEUES = 40


class Column(NamedTuple):
    """Differences of one measure, all written in one unit."""

    heading: str
    factor: float
    decimals: int
    differences: Sequence[Difference]

    @classmethod
    def of(cls, differences: Sequence[Difference]) -> "Column":
        first = differences[0]
        name = say("whatif.name", first)
        largest = max(max(row.recorded, row.baseline, row.changed) for row in differences)
        if first.measure in ("preemptions", "admitted"):
            return cls(name, 1, 0, differences)
        if first.resource:
            time, factor = time_unit(largest)
            heading = f"{unit(first.resource)}-{time} {name}"
        else:
            time, per_hour = time_unit(largest / 3600) if largest else ("seconds", 3600)
            heading, factor = f"{name}, {time}", per_hour / 3600
        return cls(heading, factor, 0 if largest * factor >= 100 or not largest else 1, differences)

    def figure(self, value: float) -> str:
        return f"{value * self.factor:,.{self.decimals}f}"

    def with_interval(self, value: float, interval: Interval) -> str:
        low, high = self.figure(interval.low), self.figure(interval.high)
        return self.figure(value) + (f" ({low} to {high})" if low != high else "")

    def cell(self, difference: Difference) -> str:
        before, after = self.figure(difference.baseline), self.figure(difference.changed)
        return f"{before} → {after}" if difference.stands_out and before != after else before

    @property
    def bars(self) -> list[tuple[str | None, float, float]]:
        """For each queue, the baseline and the changed figure. What does not stand out is drawn as no change."""
        return [
            (row.queue, row.baseline * self.factor, (row.changed if row.stands_out else row.baseline) * self.factor)
            for row in self.differences
        ]

    def written(self, scaled: float) -> str:
        return number(round(scaled, self.decimals + 1))


def sections(answer: WhatIf) -> list[Section]:
    by_queue = columns(answer)
    title = "By queue"
    if by_queue and (left_out := len({row.queue for row in answer.by_queue}) - len(by_queue[0].differences)):
        title += f", leaving out the {left_out:,} that change least"
    candidates = [
        Section(answer.summary, rows("whatif.about", answer), _overall_table(answer, answer.differences)),
        Section(f"{title}:", [], _queues_table(answer, by_queue)),
        Section("Better off:", rows("whatif.queues", answer.better_off)[:_MOST_QUEUES]),
        Section("Worse off:", rows("whatif.queues", answer.worse_off)[:_MOST_QUEUES]),
        Section("Preemptions by reason:", [], _overall_table(answer, answer.by_reason)),
        Section("Jobs:", rows("whatif.jobs", answer, _MOST_JOBS)),
        Section("Preemption loops:", rows("whatif.loops", answer)),
        Section("How far to trust this:", rows("whatif.assumptions", answer)),
    ]
    return [section for section in candidates if section.rows or section.queues]


def columns(answer: WhatIf) -> list[Column]:
    """One for each measure, with the queues that change most, in order of name."""
    changes = Counter[str | None]()
    for row in answer.by_queue:
        changes[row.queue] += row.stands_out
    shown = {queue for queue, _ in changes.most_common(_MOST_QUEUES)}
    by_measure: dict[str, list[Difference]] = {}
    for row in answer.by_queue:
        if row.queue in shown:
            by_measure.setdefault(row.measure, []).append(row)
    return list(map(Column.of, by_measure.values()))


def _queues_table(answer: WhatIf, by_queue: list[Column]) -> Table | None:
    if not by_queue:
        return None
    body = [
        [of_queue[0].queue or "", *(column.cell(row) for column, row in zip(by_queue, of_queue, strict=True))]
        for of_queue in zip(*(column.differences for column in by_queue), strict=True)
    ]
    note = say("whatif.arrows", answer)
    return Table(["queue", *(column.heading for column in by_queue)], body, figures_from=1, note=note)


def _overall_table(answer: WhatIf, differences: list[Difference]) -> Table | None:
    body: list[list[str]] = []
    for row in differences:
        column = Column.of([row])
        name = row.reason or column.heading + (f", in {row.queue}" if row.queue else "")
        cells = [name, column.figure(row.recorded), column.with_interval(row.baseline, row.baseline_interval)]
        if answer.changes:
            cells += [column.with_interval(row.changed, row.changed_interval), say("whatif.verdict", row)]
        body.append(cells)
    headings = ["", "recorded", "baseline", *(["changed", "effect"] if answer.changes else [])]
    return Table(headings, body, figures_from=1) if body else None
