"""Answers as plain text for a terminal or a ticket."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby

from ..answers.base import Answer, Note
from ..answers.evictions import Evictions, Stats
from ..answers.explanations import Explanation
from ..answers.findings import Audit, Finding, Lint
from ..answers.queues import State, Usage
from ..answers.whatif import WhatIf
from ..formats import count, moment, plain
from ..schedulers import explainer_type
from ..wording import Rows, rows, say
from . import whatif
from .sections import Section
from .tables import Table, evictions_table, stats_table, usage_table, used_resources

WIDTH = 100


def as_text(answer: Answer) -> str:
    return "\n\n".join(filter(None, _blocks(answer)))


def _blocks(answer: Answer) -> Iterator[str]:
    match answer:
        case Explanation():
            yield from _sections(explainer_type(answer.scheduler).sections(answer))
        case WhatIf():
            yield from _sections(whatif.sections(answer))
        case Evictions():
            yield table(evictions_table(answer.items)) or "No eviction was recorded that matches."
            yield f"These are the last {len(answer.items):,} of {answer.total:,}." * (len(answer.items) < answer.total)
            yield _notes(answer.notes)
        case Stats() if answer.rows:
            yield table(stats_table(answer.by, answer.rows, answer.total))
            yield "What was lost is an upper bound."
            yield _notes(answer.notes)
        case Stats():
            yield from ("No eviction was recorded that matches.", _notes(answer.notes))
        case Usage():
            for _, alike in groupby(answer.rows, key=lambda row: row.scheduler):
                own = list(alike)
                yield from (table(usage_table(own, each)) for each in used_resources(own))
            yield "" if used_resources(answer.rows) else "No use of any queue was recorded that matches."
            yield _notes(answer.notes)
        case State():
            for each in answer.schedulers:
                yield paragraph(f"At {moment(answer.at)}; {each.summary}." if answer.at else "")
                yield table(
                    explainer_type(each.name).tree_table([q for q in answer.queues if q.scheduler == each.name])
                )
            yield _notes(answer.notes)
        case Audit():
            verdicts = ", ".join(f"{number:,} {verdict}" for verdict, number in answer.verdicts.items())
            yield paragraph(f"{count(sum(answer.verdicts.values()), 'preemption')}: {verdicts}.")
            yield from (*_findings(answer.findings), _notes(answer.notes))
        case Lint():
            yield from (paragraph(f"Checked for {each.summary}.") for each in answer.schedulers)
            yield from _findings(answer.findings)
            threats = [
                (each.queue, text)
                for each in answer.queues
                for text in [say("common.threat", threat) for threat in each.preemptable_by] or ["nobody"]
            ]
            yield from ("Who may preempt each queue:" * bool(threats), labelled(threats))
        case _:
            raise TypeError(f"{type(answer).__name__} has no text form")


def _sections(sections: list[Section]) -> Iterator[str]:
    for section in sections:
        yield from (paragraph(section.lead), labelled(section.rows))
        yield textwrap.indent(table(section.queues), "  ") if section.queues else ""


def paragraph(text: str, first: str = "", rest: str = "") -> str:
    options = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.TextWrapper(WIDTH, first, rest, **options).fill(plain(text))  # pyright: ignore[reportArgumentType]


def labelled(found: Rows) -> str:
    """A label that repeats is written once."""
    labels = [plain(label) for label, _ in found]
    width = max(map(len, labels), default=0)
    shown = [label if label != before else "" for label, before in zip(labels, ["", *labels], strict=False)]
    lines = zip(shown, found, strict=True)
    return "\n".join(paragraph(text, f"  {label:{width}}  ", " " * (width + 4)) for label, (_, text) in lines)


def table(found: Table) -> str:
    if not found.rows:
        return ""
    lines = [[plain(cell) for cell in row] for row in (found.headings, *found.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    layout = "  ".join(f"{{:{'<' if n < found.figures_from else '>'}{width}}}" for n, width in enumerate(widths))
    return "\n".join(layout.format(*line).rstrip() for line in lines)


def _notes(notes: Iterable[Note]) -> str:
    return "\n".join(paragraph(note.message, "Note: ", "      ") for note in notes)


def _findings(findings: list[Finding]) -> Iterator[str]:
    for each in findings:
        headline = paragraph(f"{each.severity}[{each.code}]: {each.message}")
        yield f"{headline}\n{labelled(rows('common.evidence', each))}"
    yield "" if findings else "No findings."
