"""Lays Volcano's answers out. The pods of one incident are told together."""

from collections.abc import Sequence
from itertools import groupby

from ...rules.volcano.groups import PODS
from ..answers.queues import QueueAccount, QueueState, ResourceState
from ..render.sections import Section, closing
from ..render.tables import Table, tree
from ..wording import Rows, rows, say
from .answers import AdminGroupExplanation, AdminGroupPending, AdminPodExplained, PodExplained, TenantGroupExplanation


def sections(answer: TenantGroupExplanation | AdminGroupExplanation) -> list[Section]:
    grouped = [list[PodExplained](pods) for _, pods in groupby(answer.evictions, key=lambda each: each.incident.id)]
    present = _present(answer)
    found = [_told(grouped[-1], rows("volcano/workloads.since", answer))] if grouped else [present]
    if grouped and answer.pending:
        found.append(present._replace(lead=f"Now {present.lead}"))
    return found + closing(
        answer, [row for pods in grouped[:-1] for row in rows("volcano/evictions.in_brief", pods[0])]
    )


def incident(eviction: PodExplained) -> Section:
    return _told([eviction], [])


def tree_table(queues: Sequence[QueueState], counts: bool = True) -> Table:
    def of_resource(node: QueueState, each: ResourceState) -> dict[str, str | None]:
        assert isinstance(each, QueueAccount)
        own = each.model_dump(include={"resource", "guarantee", "deserved", "capability", "real_capability"})
        return own | {"allocated": each.used, "inqueue": each.inqueue, "elastic": each.elastic}

    def is_telling(each: ResourceState) -> bool:
        assert isinstance(each, QueueAccount)
        figures = each.deserved, each.capability, each.request, each.inqueue
        return each.resource != PODS and any(figure not in (None, "0") for figure in figures)

    shown = [node.with_resources(list(filter(is_telling, node.resources))) for node in queues]
    return tree(shown, of_resource, lambda node: {"share": f"{node.share:.2f}"}, counts)


def _told(pods: list[PodExplained], since: Rows) -> Section:
    first = pods[0]
    found = rows("volcano/evictions.details", first, pods) + since + rows("volcano/evictions.next_steps", first)
    table = tree_table(first.queues, counts=False) if isinstance(first, AdminPodExplained) else None
    return Section(first.summary, found, table)


def _present(answer: TenantGroupExplanation | AdminGroupExplanation) -> Section:
    lead, pending = say("volcano/workloads.present", answer), answer.pending
    found = rows("volcano/pending.details", answer.workload, pending) if pending else []
    if isinstance(pending, AdminGroupPending):
        found += rows("volcano/pending.for_administrators", pending)
        return Section(lead, found, tree_table(pending.queues, counts=False))
    return Section(lead, found)
