"""Lays Kueue's answers out."""

from collections.abc import Sequence

from ..answers.base import Workload
from ..answers.queues import QueueState, ResourceState
from ..formats import TimeUnit
from ..render.sections import Section
from ..render.tables import NO_LIMIT, Table, tree
from ..wording import Rows, rows, say
from .answers.evictions import AdminExplained, KueueExplained
from .answers.explanations import AdminExplanation, TenantExplanation
from .answers.pending import AdminPending, KueuePending


def present(answer: TenantExplanation | AdminExplanation) -> list[Section]:
    if answer.unqueued:
        return [Section("", rows("kueue/unqueued.details", answer))]
    now = _with_wait("", answer.workload, answer.pending, rows("kueue/workloads.details", answer))
    if answer.last_wait is None:
        return [now]
    return [now, _with_wait(say("kueue/workloads.last_wait", answer), answer.workload, answer.last_wait.pending, [])]


def incident(eviction: KueueExplained, unit: TimeUnit | None = None, pods: Sequence[KueueExplained] = ()) -> Section:
    details = rows("kueue/evictions.details", eviction, unit)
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
            unset = NO_LIMIT if queue.parent else ""  # A root has nobody to borrow from or lend to.
            cells |= {"may borrow": numbers.borrowing_limit or unset, "may lend": numbers.lending_limit or unset}
        return cells

    def queue_cells(queue: QueueState) -> dict[str, str]:
        return {"share": _share(queue), "share from": queue.share_resource or ""} if has_shares else {}

    keeps_quota = any(numbers.lending_limit for numbers in all_numbers)
    return tree(queues, resource_cells, queue_cells, counts)._replace(note=say("kueue/words.tree", keeps_quota))


def _share(queue: QueueState) -> str:
    if queue.share is None:
        return ""
    return "infinite" if queue.exact_share is None else f"{queue.share:,}"


def _with_wait(lead: str, workload: Workload, pending: KueuePending | None, further: Rows) -> Section:
    details = (rows("kueue/pending.details", workload, pending) if pending else []) + further
    if isinstance(pending, AdminPending):
        details += rows("kueue/pending.for_administrators", pending)
        return Section(lead, details, tree_table(pending.queues, counts=False))
    return Section(lead, details)
