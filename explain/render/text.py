"""Answers as plain text for a terminal or a ticket."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby

from ..answers.backtests import Backtest
from ..answers.base import Answer, Note
from ..answers.evictions import Evictions, Stats
from ..answers.explanations import Explanation
from ..answers.findings import Audit, Finding, Lint
from ..answers.fixes import Fix
from ..answers.previews import Preview
from ..answers.queues import State, Usage
from ..answers.reports import TenantOverview
from ..answers.showback import Showback
from ..answers.whatif import WhatIf
from ..formats import count, moment, plain, resource_time
from ..schedulers import explainer_type
from ..wording import Rows, rows, say
from . import explanations, previews, whatif
from .backtests import backtest_table
from .sections import Section
from .showback import showback_table
from .tables import Table, evictions_table, stats_table, usage_table, used_resources

WIDTH = 100
_NO_EVICTIONS = "No eviction was recorded that matches."


def as_text(answer: Answer) -> str:
    return "\n\n".join(block for block in _blocks(answer) if block)


def _blocks(answer: Answer) -> Iterator[str]:
    """Gives the paragraphs and tables, some of which may be empty."""
    match answer:
        case Explanation():
            return _story(explanations.Story(answer))
        case TenantOverview():
            return _overview(answer)
        case Preview():
            return _preview(answer)
        case WhatIf():
            return _sections(whatif.sections(answer))
        case Backtest():
            return _backtest(answer)
        case Evictions():
            return _evictions(answer)
        case Stats():
            return _stats(answer)
        case Usage():
            return _usage(answer)
        case Showback():
            return _showback(answer)
        case State():
            return _state(answer)
        case Audit():
            return _audit(answer)
        case Lint():
            return _lint(answer)
        case _:
            raise TypeError(f"{type(answer).__name__} has no text form")


def _story(story: explanations.Story) -> Iterator[str]:
    answer = story.answer
    yield _paragraph(say("past.lead", answer))
    yield _paragraph(story.summary)
    yield _titled("What to do", _paragraph(answer.next_step, "  "))
    if story.lists_causes:
        causes = _labelled(rows("story.causes", answer, story.unit), repeat=True)
        yield _titled("Why it was stopped", causes, _paragraph(say("story.how_to_open"), "  "))
    for title, section, _ in story.evidence:
        queues = textwrap.indent(_table(section.queues), "  ") if section.queues else ""
        yield _titled(
            title, _paragraph(section.lead, "  ") if story.shows_lead(section) else "", _labelled(section.rows)
        )
        yield queues
    yield _titled("What else would help", *(_paragraph(step, "  - ") for step in answer.other_steps))
    yield _titled("Words used here", _labelled(story.glossary))
    yield _labelled(story.context)


def _preview(answer: Preview) -> Iterator[str]:
    yield _paragraph(answer.summary)
    if answer.pending and answer.outcome == "waits":
        yield _titled("When it would start", _paragraph(say("forecasts.when", answer), "  "))
    yield _titled("What would help", *(_paragraph(step, "  - ") for step in previews.steps(answer)))
    yield _titled("What this rests on", _labelled(previews.details(answer)))
    yield _titled("Once it runs", _labelled(rows(f"{answer.wording}.exposure", answer)))
    yield _labelled(rows(f"{answer.wording}.context", answer))


def _overview(answer: TenantOverview) -> Iterator[str]:
    yield _paragraph(say("tenant.overview", answer))
    for title, jobs, left_out in answer.lists:
        lines = [_paragraph(say("tenant.in_brief", job, answer.unit), "  - ") for job in jobs]
        yield _titled(title, *lines, f"  and {left_out:,} more" if left_out else "")
    left = _labelled(rows("tenant.queues", answer))
    yield _titled("What your queue has left", left, _paragraph(say("tenant.about_queues", answer), "  "))
    yield _notes(answer.notes)
    if answer.waiting or answer.stopped:
        yield "Ask with a job's name for its whole story, and what to do."


def _titled(title: str, *blocks: str) -> str:
    """Empty if all the blocks are."""
    return "\n".join([title, *filter(None, blocks)]) if any(blocks) else ""


def _sections(sections: list[Section]) -> Iterator[str]:
    for section in sections:
        yield _paragraph(section.lead)
        yield _labelled(section.rows)
        if section.queues:
            yield textwrap.indent(_table(section.queues), "  ")


def _backtest(answer: Backtest) -> Iterator[str]:
    yield _paragraph(answer.summary)
    yield _table(backtest_table(answer))
    yield _titled("Where there was no forecast", _labelled(rows("forecasts.refusals", answer), repeat=True))
    yield _notes(answer.notes)


def _evictions(answer: Evictions) -> Iterator[str]:
    yield _table(evictions_table(answer.items)) or _NO_EVICTIONS
    if len(answer.items) < answer.total:
        yield f"These are the last {len(answer.items):,} of {answer.total:,}."
    yield _notes(answer.notes)


def _stats(answer: Stats) -> Iterator[str]:
    if answer.rows:
        yield _table(stats_table(answer.by, answer.rows, answer.total))
    else:
        yield _NO_EVICTIONS
    if answer.disruptions:
        yield "Stopped by something other than the scheduler:"
        yield _table(stats_table(answer.by, answer.disruptions, answer.disruptions_total, "disruptions"))
    if answer.rows and answer.disruptions and answer.lost:
        yield f"Evictions and disruptions together lost at most {resource_time(answer.lost[0])}."
    elif answer.rows or answer.disruptions:
        yield "What was lost is an upper bound."
    yield _notes(answer.notes)


def _usage(answer: Usage) -> Iterator[str]:
    for _, group in groupby(answer.rows, key=lambda row: row.scheduler):
        of_scheduler = list(group)
        for resource in used_resources(of_scheduler):
            yield _table(usage_table(of_scheduler, resource))
    if not used_resources(answer.rows):
        yield "No use of any queue was recorded that matches."
    yield _notes(answer.notes)


def _showback(answer: Showback) -> Iterator[str]:
    yield _table(showback_table(answer)) or "No use of any queue was recorded that matches."
    yield _notes(answer.notes)


def _state(answer: State) -> Iterator[str]:
    for scheduler in answer.schedulers:
        if answer.at:
            yield _paragraph(f"At {moment(answer.at)}; {scheduler.summary}.")
        queues = [queue for queue in answer.queues if queue.scheduler == scheduler.name]
        yield _table(explainer_type(scheduler.name).tree_table(queues))
    yield _notes(answer.notes)
    if answer.queues and answer.unrecorded_kinds:
        yield _paragraph(f"The recording holds no object of these kinds: {', '.join(answer.unrecorded_kinds)}.")


def _audit(answer: Audit) -> Iterator[str]:
    verdicts = ", ".join(f"{number:,} {verdict}" for verdict, number in answer.verdicts.items())
    yield _paragraph(f"{count(sum(answer.verdicts.values()), 'preemption')}: {verdicts}.")
    yield from _findings(answer.findings)
    if answer.fixes is not None:
        yield from _fixes(answer.fixes)
    yield _notes(answer.notes)


def _fixes(fixes: list[Fix]) -> Iterator[str]:
    yield "Fixes, as tried in a replay:" if fixes else _paragraph(say("fixes.nothing-to-fix"))
    for fix in fixes:
        yield _paragraph(say("fixes.headline", fix))
        if proof := fix.proof:
            yield _labelled(rows("fixes.details", fix))
            # These are not wrapped, so that they can be copied.
            yield f"  {say('fixes.to-see')}\n    {plain(proof.command)}"
            yield f"  {say('fixes.to-apply', proof)}\n    {plain(proof.patch)}"


def _lint(answer: Lint) -> Iterator[str]:
    for scheduler in answer.schedulers:
        yield _paragraph(f"Checked for {scheduler.summary}.")
    yield from _findings(answer.findings)
    threats: Rows = []
    for entry in answer.queues:
        sentences = [say("common.threat", threat) for threat in entry.preemptable_by]
        threats += [(entry.queue, sentence) for sentence in sentences or ["nobody"]]
    if threats:
        yield "Who may preempt each queue:"
        yield _labelled(threats)


def _findings(findings: list[Finding]) -> Iterator[str]:
    for finding in findings:
        headline = _paragraph(f"{finding.severity}[{finding.code}]: {finding.message}")
        yield f"{headline}\n{_labelled(rows('common.evidence', finding))}"
    if not findings:
        yield "No findings."


def _notes(notes: Iterable[Note]) -> str:
    return "\n".join(_paragraph(note.message, "Note: ") for note in notes)


def _paragraph(text: str, prefix: str = "") -> str:
    """Wraps text after a prefix, and indents the later lines to match."""
    indent = " " * len(prefix)
    return textwrap.fill(
        plain(text),
        WIDTH,
        initial_indent=prefix,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _labelled(sentences: Rows, repeat: bool = False) -> str:
    """Writes sentences beside their labels. Without `repeat`, a label that repeats is written once."""
    width = max((len(plain(label)) for label, _ in sentences), default=0)
    paragraphs: list[str] = []
    previous_label = ""
    for label, text in sentences:
        shown = "" if label == previous_label and not repeat else plain(label)
        paragraphs.append(_paragraph(text, f"  {shown:{width}}  "))
        previous_label = label
    return "\n".join(paragraphs)


def _table(table: Table) -> str:
    if not table.rows:
        return ""
    lines = [[plain(cell) for cell in row] for row in (table.headings, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]

    def padded(cell: str, column: int) -> str:
        return cell.ljust(widths[column]) if column < table.figures_from else cell.rjust(widths[column])

    text = "\n".join("  ".join(padded(cell, column) for column, cell in enumerate(line)).rstrip() for line in lines)
    return f"{text}\n\n{_paragraph(table.note)}" if table.note else text
