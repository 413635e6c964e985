"""Lays Volcano's answers out. The pods of one incident share one section."""

from collections.abc import Sequence

from ...rules.volcano.groups import PODS
from ..answers.queues import QueueAccount, QueueState, ResourceState
from ..formats import TimeUnit
from ..render.sections import Section
from ..render.tables import NO_LIMIT, Table, tree
from ..wording import rows
from .answers import AdminGroupExplanation, AdminGroupPending, AdminPodExplained, PodExplained, TenantGroupExplanation


def present(answer: TenantGroupExplanation | AdminGroupExplanation) -> list[Section]:
    details = rows("volcano/pending.details", answer.workload, answer.pending) if answer.pending else []
    if isinstance(answer.pending, AdminGroupPending):
        details += rows("volcano/pending.for_administrators", answer.pending)
        return [Section("", details, tree_table(answer.pending.queues, counts=False))]
    return [Section("", details)]


def incident(eviction: PodExplained, unit: TimeUnit | None = None, pods: Sequence[PodExplained] = ()) -> Section:
    table = tree_table(eviction.queues, counts=False) if isinstance(eviction, AdminPodExplained) else None
    return Section(eviction.summary, rows("volcano/evictions.details", eviction, pods or [eviction], unit), table)


def tree_table(queues: Sequence[QueueState], counts: bool = True) -> Table:
    shown = [queue.with_resources(list(filter(_is_worth_a_row, queue.resources))) for queue in queues]
    return tree(shown, _resource_cells, lambda queue: {"share": f"{queue.share:.2f}"}, counts)


def _resource_cells(queue: QueueState, account: ResourceState) -> dict[str, str | None]:
    assert isinstance(account, QueueAccount)
    return {
        "resource": account.resource,
        "guarantee": account.guarantee,
        "deserved": account.deserved,
        "capability": account.capability or NO_LIMIT,
        "realCapability": account.real_capability or NO_LIMIT,
        "allocated": account.used,
        "inqueue": account.inqueue,
        "elastic": account.elastic,
    }


def _is_worth_a_row(account: ResourceState) -> bool:
    assert isinstance(account, QueueAccount)
    figures = account.deserved, account.capability, account.request, account.inqueue
    return account.resource != PODS and any(figure not in (None, "0") for figure in figures)
