"""Describes queues and cohorts as they stand in a scene."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ...events.quantity import to_quantity
from ...projector.kueue.history import KueueHistory
from ...projector.rows import NOW
from ...rules.kueue.preemption import fair
from ...rules.kueue.quota.shares import Share
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.setup import Setup
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.workloads import FlavorAssignment, Holding, RecordedHolding
from ...rules.terms import FlavorResource
from ..amounts import in_order
from ..answers.queues import QueueState, QuotaUse, ResourceState, Scheduler
from ..wording import say
from .answers import AdminShares


def state(history: KueueHistory, at: int | None) -> tuple[Scheduler, list[QueueState]]:
    axis, point = ("version", NOW) if at is None else ("time", at)
    snapshot = history.present if at is None else history.snapshot_at(point)
    spans = history.spans(axis, point, point, "phase = 'waiting'")
    pending = Counter(snapshot.setup.queue_of(span.namespace, span.local_queue) for span in spans)
    queues = [queue_state(snapshot, node, None, pending) for root in snapshot.forest.roots for node in root.walk()]
    strays = [held for held in history.holders(axis, point) if held.queue not in snapshot.forest.queues]
    queues += [_unrecorded(name, strays) for name in sorted({held.queue for held in strays})]
    return scheduler(snapshot.setup), queues


def scheduler(setup: Setup) -> Scheduler:
    version, fair, inferred = setup.version, setup.options.fair_sharing, not setup.options_given
    summary = say("kueue/words.scheduler", version, fair, inferred)
    return Scheduler(name="kueue", version=version, fair_sharing=fair, inferred=inferred, summary=summary)


def quota_use(snapshot: Snapshot, queue: ResourceNode, keys: Iterable[FlavorResource]) -> list[QuotaUse]:
    return [QuotaUse(**_own_numbers(snapshot, queue, key)) for key in in_order(keys)]


def involved(snapshot: Snapshot, queues: Iterable[ResourceNode], keys: Iterable[FlavorResource]) -> list[QueueState]:
    """These queues and the cohorts above them."""
    queues, keys = list(queues), list(keys)
    wanted = {node for queue in queues for node in queue.lineage}
    roots = dict.fromkeys(queue.root for queue in queues)
    return [queue_state(snapshot, node, keys) for root in roots for node in root.walk() if node in wanted]


def queue_state(
    snapshot: Snapshot,
    node: ResourceNode,
    keys: list[FlavorResource] | None,
    pending: Mapping[str | None, int] | None = None,
) -> QueueState:
    below = [each for each in node.walk() if each.is_queue]
    known = {*node.subtree, *(key for key, used in snapshot.ledger.use(node).items() if used)}
    share = snapshot.share(node) if snapshot.behaviour.fair_sharing else None
    if not node.is_queue and not snapshot.behaviour.tree_shares:
        share = None
    return QueueState(
        name=node.name,
        scheduler="kueue",
        kind="ClusterQueue" if node.is_queue else "Cohort",
        parent=node.spec.parent,
        depth=len(node.lineage) - 1,
        condition=_condition(snapshot.setup, node),
        weight=node.spec.weight,
        share=share.displayed if share else None,
        exact_share=_finite(share) if share else None,
        reserving=sum(len(snapshot.by_queue.get(each, ())) for each in below),
        pending=sum(pending.get(each.name, 0) for each in below) if pending else 0,
        resources=[
            ResourceState(
                **_own_numbers(snapshot, node, key),
                subtree=to_quantity(key[1], node.subtree.get(key, 0)),
                available=to_quantity(key[1], snapshot.ledger.available(node, key)),
            )
            for key in in_order(known if keys is None else known.intersection(keys))
        ],
    )


def compared_shares(snapshot: Snapshot, assignment: FlavorAssignment, victim: Holding) -> AdminShares | None:
    if not snapshot.behaviour.fair_sharing or victim.queue is assignment.demand.queue:
        return None
    ours, theirs = fair.compared_nodes(snapshot, assignment, victim)
    return AdminShares(
        preemptor_side=ours.name,
        preemptor_share=_finite(snapshot.share(ours, assignment.demand.queue, assignment.request)),
        victim_side=theirs.name,
        victim_share=_finite(snapshot.share(theirs)),
        victim_share_after=_finite(snapshot.without([victim]).share(theirs)),
    )


def _finite(share: Share) -> float | None:
    return None if share.infinite else share.value


def _own_numbers(snapshot: Snapshot, node: ResourceNode, key: FlavorResource) -> dict[str, Any]:
    quota, ledger = node.quota(key), snapshot.ledger
    numbers = {
        "nominal": quota.nominal,
        "used": ledger.used(node, key),
        "borrowed": ledger.borrowed(node, key),
        "borrowing_limit": quota.borrowing_limit,
        "lending_limit": quota.lending_limit,
    }
    written = {name: None if value is None else to_quantity(key[1], value) for name, value in numbers.items()}
    return {"flavor": key[0], "resource": key[1], **written}


def _condition(setup: Setup, node: ResourceNode) -> Any:
    if node.cyclic or node.implicit:
        return "cyclic" if node.cyclic else "implicit"
    if not node.is_queue or setup.is_active(node.name):
        return "active"
    return "inactive" if setup.queues[node.name].stop_policy == "None" else "stopped"


def _unrecorded(name: str, holders: list[RecordedHolding]) -> QueueState:
    own = [held for held in holders if held.queue == name]
    use = sum((Counter(held.use) for held in own), Counter[FlavorResource]())
    resources = [
        ResourceState(flavor=key[0], resource=key[1], nominal=None, used=to_quantity(key[1], use[key]), borrowed=None)
        for key in in_order(use)
    ]
    return QueueState(
        name=name,
        scheduler="kueue",
        kind="ClusterQueue",
        condition="unrecorded",
        reserving=len(own),
        resources=[*resources],
    )
