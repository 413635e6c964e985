"""Lays Kueue's answers out."""

from collections.abc import Sequence

from ..answers.queues import QueueState, ResourceState
from ..render.sections import Section, closing
from ..render.tables import NOTHING, Table, tree
from ..wording import Rows, rows, say
from .answers import AdminExplained, AdminExplanation, AdminPending, KueueExplained, TenantExplanation


def sections(answer: TenantExplanation | AdminExplanation) -> list[Section]:
    past = [incident(answer.evictions[-1], rows("kueue/workloads.since", answer))] if answer.evictions else []
    present = _present(answer)
    if not say("kueue/workloads.leads_with_eviction", answer):
        found = [present, *past]
    elif answer.pending:
        found = [*past, present._replace(lead=f"Now {present.lead}")]
    else:
        found = [*past, present._replace(lead="Now:")] if present.rows else past
    earlier = [row for each in answer.evictions[:-1] for row in rows("kueue/evictions.in_brief", each)]
    return found + closing(answer, earlier)


def incident(eviction: KueueExplained, since: Rows | None = None) -> Section:
    found = rows("kueue/evictions.details", eviction) + (since or []) + rows("kueue/evictions.next_steps", eviction)
    if isinstance(eviction, AdminExplained):
        found += rows("kueue/evictions.for_administrators", eviction)
        return Section(eviction.summary, found, tree_table(eviction.queues, counts=False))
    return Section(eviction.summary, found)


def tree_table(queues: Sequence[QueueState], counts: bool = True) -> Table:
    """A cohort's quota is that of all below it."""
    has_limits = any(r.borrowing_limit or r.lending_limit for node in queues for r in node.resources)
    has_shares = any(node.share is not None for node in queues)

    def of_resource(node: QueueState, each: ResourceState) -> dict[str, str | None]:
        quota = each.nominal if node.kind == "ClusterQueue" else each.subtree
        limits = {"may borrow": each.borrowing_limit, "may lend": each.lending_limit} if has_limits else {}
        return {
            "flavor": each.flavor,
            "resource": each.resource,
            "quota": quota,
            "used": each.used,
            "borrowed": each.borrowed,
            **limits,
        }

    def of_node(node: QueueState) -> dict[str, str]:
        share = NOTHING if node.share is None else "infinite" if node.exact_share is None else f"{node.share:,}"
        return {"share": share} if has_shares else {}

    return tree(queues, of_resource, of_node, counts)


def _present(answer: TenantExplanation | AdminExplanation) -> Section:
    lead, pending = say("kueue/workloads.present", answer), answer.pending
    found = rows("kueue/pending.details", answer.workload, pending) if pending else []
    found += rows("kueue/workloads.details", answer)
    if isinstance(pending, AdminPending):
        found += rows("kueue/pending.for_administrators", pending)
        return Section(lead, found, tree_table(pending.queues, counts=False))
    return Section(lead, found)
