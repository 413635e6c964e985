"""Describes queues and cohorts as they stand in a snapshot."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import NamedTuple, TypedDict

from ...events.quantity import to_quantity
from ...projector.kueue.history import KueueHistory
from ...projector.tenancy import Tenancy
from ...rules.kueue.quota.shares import dominant_resource
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.setup import Setup
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.workloads import RecordedHolding
from ...rules.terms import FlavorResource
from ..amounts import in_order, maybe_quantity, quota_left
from ..answers.base import Quantity
from ..answers.queues import OwnQueue, QueueCondition, QueueState, QuotaUse, ResourceState, Scheduler
from ..wording import say


class _QuotaFields(TypedDict):
    flavor: str
    resource: str
    nominal: Quantity
    used: Quantity
    borrowed: Quantity
    borrowing_limit: Quantity | None
    lending_limit: Quantity | None


class _Workloads(NamedTuple):
    reserving: int
    pending: int


def state(history: KueueHistory) -> tuple[Scheduler, list[QueueState]]:
    snapshot = history.snapshot
    waiting = history.spans.at(history.moment, "waiting")
    pending = Counter(snapshot.setup.queue_of(span.namespace, span.local_queue) for span in waiting)
    below = _workloads_below(snapshot, snapshot.forest.roots, pending)
    nodes = [node for root in snapshot.forest.roots for node in root.walk()]
    queues = _queue_states(snapshot, nodes, None, below)
    unplaced = [
        holding for holding in history.holdings_at(history.moment) if holding.queue not in snapshot.forest.queues
    ]
    for name in sorted({holding.queue for holding in unplaced}):
        queues.append(_unrecorded_queue(name, [holding for holding in unplaced if holding.queue == name]))
    return scheduler(snapshot.setup), queues


def scheduler(setup: Setup) -> Scheduler:
    fair_sharing = setup.options.fair_sharing
    inferred = not setup.options_given
    summary = say("kueue/words.scheduler", setup.version, fair_sharing, inferred)
    return Scheduler(name="kueue", version=setup.version, fair_sharing=fair_sharing, inferred=inferred, summary=summary)


def own_queues(history: KueueHistory, tenancy: Tenancy) -> list[OwnQueue]:
    """Those that the namespace's LocalQueues lead to, and that are open to it."""
    snapshot = history.snapshot
    names = {spec.queue for spec in snapshot.setup.local_queues.values() if spec.namespace == tenancy.namespace}
    queues = (snapshot.forest.queues.get(name) for name in sorted(names) if history.is_open_to(name, tenancy))
    return [
        OwnQueue(
            queue=queue.name,
            resources=[
                quota_left(key, queue.quota(key).nominal, snapshot.ledger.used(queue, key))
                for key in in_order(queue.quotas)
            ],
        )
        for queue in queues
        if queue
    ]


def quota_use(snapshot: Snapshot, queue: ResourceNode, keys: Iterable[FlavorResource]) -> list[QuotaUse]:
    """Gives the queue's own numbers, and nothing of its cohort's."""
    return [QuotaUse(**_quota_fields(snapshot, queue, key)) for key in in_order(keys)]


def with_cohorts(snapshot: Snapshot, queues: list[ResourceNode], keys: list[FlavorResource]) -> list[QueueState]:
    """Describes these queues and the cohorts above them."""
    wanted = {node for queue in queues for node in queue.lineage}
    roots = dict.fromkeys(queue.root for queue in queues)
    below = _workloads_below(snapshot, roots, {})
    return _queue_states(snapshot, [node for root in roots for node in root.walk() if node in wanted], keys, below)


def _workloads_below(
    snapshot: Snapshot, roots: Iterable[ResourceNode], pending: Mapping[str | None, int]
) -> dict[ResourceNode, _Workloads]:
    """For each node of these trees. `pending` counts the waiting workloads of each queue."""
    below: dict[ResourceNode, _Workloads] = {}
    for node in reversed([node for root in roots for node in root.walk()]):
        if node.is_queue:
            below[node] = _Workloads(len(snapshot.held_in(node)), pending.get(node.name, 0))
        else:
            parts = [below[child] for child in node.children]
            below[node] = _Workloads(sum(part.reserving for part in parts), sum(part.pending for part in parts))
    return below


def _queue_states(
    snapshot: Snapshot,
    nodes: list[ResourceNode],
    keys: list[FlavorResource] | None,
    below: dict[ResourceNode, _Workloads],
) -> list[QueueState]:
    """Shows these `keys`, or else all."""
    available = cache(snapshot.ledger.available_in_tree)
    return [_queue_state(snapshot, node, keys, below[node], available) for node in nodes]


def _queue_state(
    snapshot: Snapshot,
    node: ResourceNode,
    keys: list[FlavorResource] | None,
    workloads: _Workloads,
    available_in_tree: Callable[[ResourceNode, FlavorResource], dict[ResourceNode, int]],
) -> QueueState:
    in_play = {*node.subtree, *(key for key, used in snapshot.ledger.use(node).items() if used)}
    shown = in_play if keys is None else in_play.intersection(keys)
    has_share = snapshot.behaviour.fair_sharing and (node.is_queue or snapshot.behaviour.tree_shares)
    share = snapshot.share(node) if has_share else None
    dominant = dominant_resource(snapshot.ledger, node, snapshot.behaviour) if has_share else None
    return QueueState(
        name=node.name,
        scheduler="kueue",
        kind="ClusterQueue" if node.is_queue else "Cohort",
        parent=node.spec.parent,
        depth=node.depth,
        condition=_condition(snapshot.setup, node),
        weight=node.spec.weight,
        share=share.displayed if share else None,
        exact_share=share.finite if share else None,
        share_resource=dominant.resource if dominant else None,
        reserving=workloads.reserving,
        pending=workloads.pending,
        resources=[
            _resource_state(snapshot, node, key, available_in_tree(node.root, key)[node]) for key in in_order(shown)
        ],
    )


def _resource_state(snapshot: Snapshot, node: ResourceNode, key: FlavorResource, available: int) -> ResourceState:
    _, resource = key
    return ResourceState(
        **_quota_fields(snapshot, node, key),
        subtree=to_quantity(resource, node.subtree.get(key, 0)),
        available=to_quantity(resource, available),
    )


def _quota_fields(snapshot: Snapshot, node: ResourceNode, key: FlavorResource) -> _QuotaFields:
    flavor, resource = key
    quota = node.quota(key)
    return _QuotaFields(
        flavor=flavor,
        resource=resource,
        nominal=to_quantity(resource, quota.nominal),
        used=to_quantity(resource, snapshot.ledger.used(node, key)),
        borrowed=to_quantity(resource, snapshot.ledger.borrowed(node, key)),
        borrowing_limit=maybe_quantity(resource, quota.borrowing_limit),
        lending_limit=maybe_quantity(resource, quota.lending_limit),
    )


def _condition(setup: Setup, node: ResourceNode) -> QueueCondition:
    if node.cyclic:
        return "cyclic"
    if node.implicit:
        return "implicit"
    if not node.is_queue or setup.is_active(node.name):
        return "active"
    return "inactive" if setup.queues[node.name].stop_policy == "None" else "stopped"


def _unrecorded_queue(name: str, holdings: list[RecordedHolding]) -> QueueState:
    """Describes a queue that is known only from the workloads that hold quota in it."""
    use = sum((Counter(holding.use) for holding in holdings), Counter[FlavorResource]())
    resources = [
        ResourceState(
            flavor=flavor,
            resource=resource,
            nominal=None,
            used=to_quantity(resource, use[flavor, resource]),
            borrowed=None,
        )
        for flavor, resource in in_order(use)
    ]
    return QueueState(
        name=name,
        scheduler="kueue",
        kind="ClusterQueue",
        condition="unrecorded",
        reserving=len(holdings),
        resources=resources,
    )
