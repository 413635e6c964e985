"""Lays Kueue's answers out."""

from collections.abc import Sequence

from ..answers.queues import QueueState, ResourceState
from ..render.sections import Section, closing
from ..render.tables import NOTHING, Table, tree
from ..wording import Rows, rows, say
from .answers.evictions import AdminExplained, KueueExplained
from .answers.explanations import AdminExplanation, TenantExplanation
from .answers.pending import AdminPending


def sections(answer: TenantExplanation | AdminExplanation) -> list[Section]:
    latest = [incident(answer.evictions[-1], rows("kueue/workloads.since", answer))] if answer.evictions else []
    present = _present(answer)
    if not say("kueue/workloads.leads_with_eviction", answer):
        opening = [present, *latest]
    elif answer.pending:
        opening = [*latest, present._replace(lead=f"Now {present.lead}")]
    elif present.rows:
        opening = [*latest, present._replace(lead="Now:")]
    else:
        opening = latest
    earlier = [row for eviction in answer.evictions[:-1] for row in rows("kueue/evictions.in_brief", eviction)]
    return opening + closing(answer, earlier)


def incident(eviction: KueueExplained, since: Rows | None = None) -> Section:
    """`since` says what became of the workload afterwards."""
    details = rows("kueue/evictions.details", eviction) + (since or []) + rows("kueue/evictions.next_steps", eviction)
    if isinstance(eviction, AdminExplained):
        details += rows("kueue/evictions.for_administrators", eviction)
        return Section(eviction.summary, details, tree_table(eviction.queues, counts=False))
    return Section(eviction.summary, details)


def tree_table(queues: Sequence[QueueState], counts: bool = True) -> Table:
    """A cohort's quota is that of all below it."""
    all_numbers = [numbers for queue in queues for numbers in queue.resources]
    has_limits = any(numbers.borrowing_limit or numbers.lending_limit for numbers in all_numbers)
    has_shares = any(queue.share is not None for queue in queues)

    def resource_cells(queue: QueueState, numbers: ResourceState) -> dict[str, str | None]:
        cells = {
            "flavor": numbers.flavor,
            "resource": numbers.resource,
            "quota": numbers.nominal if queue.kind == "ClusterQueue" else numbers.subtree,
            "used": numbers.used,
            "borrowed": numbers.borrowed,
        }
        if has_limits:
            cells |= {"may borrow": numbers.borrowing_limit, "may lend": numbers.lending_limit}
        return cells

    return tree(queues, resource_cells, lambda queue: {"share": _share(queue)} if has_shares else {}, counts)


def _share(queue: QueueState) -> str:
    if queue.share is None:
        return NOTHING
    return "infinite" if queue.exact_share is None else f"{queue.share:,}"


def _present(answer: TenantExplanation | AdminExplanation) -> Section:
    lead = say("kueue/workloads.present", answer)
    details = rows("kueue/pending.details", answer.workload, answer.pending) if answer.pending else []
    details += rows("kueue/workloads.details", answer)
    if isinstance(answer.pending, AdminPending):
        details += rows("kueue/pending.for_administrators", answer.pending)
        return Section(lead, details, tree_table(answer.pending.queues, counts=False))
    return Section(lead, details)
