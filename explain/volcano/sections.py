"""Lays Volcano's answers out. The pods of one incident share one section."""

from collections.abc import Sequence
from itertools import groupby

from ...rules.volcano.groups import PODS
from ..answers.queues import QueueAccount, QueueState, ResourceState
from ..render.sections import Section, closing
from ..render.tables import NO_LIMIT, Table, tree
from ..wording import Rows, rows, say
from .answers import AdminGroupExplanation, AdminGroupPending, AdminPodExplained, PodExplained, TenantGroupExplanation


def sections(answer: TenantGroupExplanation | AdminGroupExplanation) -> list[Section]:
    incidents = [list[PodExplained](pods) for _, pods in groupby(answer.evictions, key=lambda pod: pod.incident.id)]
    present = _present(answer)
    if not incidents:
        return [present, *closing(answer, [])]
    *earlier, latest = incidents
    since = rows("volcano/workloads.since", answer)
    opening = [_incident_section(latest, since)._replace(lead=answer.summarise_scheduling())]
    if answer.pending:
        opening.append(present._replace(lead=f"Now {present.lead}"))
    earlier_rows = [row for pods in earlier for row in rows("volcano/evictions.in_brief", pods[0])]
    return opening + closing(answer, earlier_rows)


def incident(eviction: PodExplained) -> Section:
    return _incident_section([eviction], [])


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


def _incident_section(pods: list[PodExplained], since: Rows) -> Section:
    """`since` says what became of the job afterwards."""
    first = pods[0]
    details = rows("volcano/evictions.details", first, pods) + since + rows("volcano/evictions.next_steps", first)
    table = tree_table(first.queues, counts=False) if isinstance(first, AdminPodExplained) else None
    return Section(first.summary, details, table)


def _present(answer: TenantGroupExplanation | AdminGroupExplanation) -> Section:
    lead = say("volcano/workloads.present", answer)
    details = rows("volcano/pending.details", answer.workload, answer.pending) if answer.pending else []
    if isinstance(answer.pending, AdminGroupPending):
        details += rows("volcano/pending.for_administrators", answer.pending)
        return Section(lead, details, tree_table(answer.pending.queues, counts=False))
    return Section(lead, details)
