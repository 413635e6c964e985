"""Says what keeps an admitted job's pods off the nodes."""

from ..events.facts.cluster import PodConstrained, PodSpecified, PodUnschedulable
from ..events.facts.values import Amounts
from ..events.times import to_datetime
from ..projector.history import History
from ..projector.moment import LATEST
from ..projector.rows import WorkloadRow
from ..rules.nodes import exclusion
from .amounts import importance, totals
from .answers.disruptions import Unplaced


def unplaced(history: History, row: WorkloadRow) -> Unplaced | None:
    """None if each of its recorded pods has a node."""
    waiting = history.pods.without_node(row)
    if not waiting:
        return None
    oldest = waiting[0]
    spec = oldest.state.get(PodSpecified) or PodSpecified({})
    word = oldest.state.get(PodUnschedulable) or PodUnschedulable()
    insufficient = sorted(word.insufficient, key=importance)
    lacking = next((resource for resource in insufficient if resource in spec.requests), None)
    constraints = oldest.state.get(PodConstrained) or PodConstrained()
    most_free, is_too_large = _room(history, constraints, lacking, spec.requests[lacking]) if lacking else ({}, False)
    return Unplaced(
        pods=len(waiting),
        placed_pods=len(history.pods.on_nodes(row)),
        since=to_datetime(oldest.row.from_time),
        requests=totals(spec.requests),
        is_gated=spec.gated,
        insufficient=insufficient,
        obstacles=list(word.obstacles),
        taints=list(word.taints),
        most_free=next(iter(totals(most_free)), None),
        is_too_large=is_too_large,
    )


def _room(history: History, pod: PodConstrained, resource: str, request: int) -> tuple[Amounts, bool]:
    """The most that a node has free, and whether none is large enough. Neither is given if it would seem to fit."""
    usable = [node for node in history.cluster_objects.nodes(LATEST) if exclusion(pod, node) is None]
    most_free = max((node.free().get(resource, 0) for node in usable), default=request)
    if most_free >= request:
        return {}, False
    return {resource: max(0, most_free)}, all(node.allocatable.get(resource, 0) < request for node in usable)
