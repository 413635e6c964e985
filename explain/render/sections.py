"""Arranges an explanation as headlines with labelled sentences, for text and HTML alike."""

from typing import NamedTuple

from ..answers.evictions import AdminExplained, Explained
from ..answers.explanations import AdminExplanation, TenantExplanation
from ..answers.pending import AdminPending
from ..answers.queues import QueueState
from ..formats import count
from ..wording import Rows, rows, say

_MOST_EARLIER = 10


class Section(NamedTuple):
    lead: str
    rows: Rows
    queues: tuple[QueueState, ...] = ()


def sections(answer: TenantExplanation | AdminExplanation) -> list[Section]:
    """The first section's lead is the answer's summary."""
    past = [incident(answer.evictions[-1], rows("workloads.since", answer))] if answer.evictions else []
    present = _present(answer)
    if not say("workloads.leads_with_eviction", answer):
        found = [present, *past]
    elif answer.pending:
        found = [*past, present._replace(lead=f"Now {present.lead}")]
    else:
        found = [*past, present._replace(lead="Now:")] if present.rows else past
    if earlier := answer.evictions[:-1]:
        shown = [row for each in reversed(earlier[-_MOST_EARLIER:]) for row in rows("evictions.in_brief", each)]
        cut = f", the latest {_MOST_EARLIER}" if len(shown) < len(earlier) else ""
        found.append(Section(f"{count(len(earlier), 'earlier eviction')}{cut}:", shown))
    if context := rows("workloads.context", answer):
        found.append(Section("", context))
    return found


def incident(eviction: Explained, since: Rows) -> Section:
    found = rows("evictions.details", eviction) + since + rows("evictions.next_steps", eviction)
    if isinstance(eviction, AdminExplained):
        return Section(eviction.summary, found + rows("evictions.for_administrators", eviction), tuple(eviction.queues))
    return Section(eviction.summary, found)


def _present(answer: TenantExplanation | AdminExplanation) -> Section:
    lead, pending = say("workloads.present", answer), answer.pending
    found = (rows("pending.details", answer.workload, pending) if pending else []) + rows("workloads.details", answer)
    if isinstance(pending, AdminPending):
        return Section(lead, found + rows("pending.for_administrators", pending), tuple(pending.queues))
    return Section(lead, found)
