"""Who may preempt a queue's workloads, and which of those threats apply to one workload now."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...terms import FlavorResource
from ..quota.tree import ResourceNode, sides
from ..snapshot import Snapshot
from ..versions import Behaviour
from ..workloads import Holding
from .reasons import FAIR_SHARING, IN_QUEUE, RECLAMATION, WHILE_BORROWING

# The victims that a policy reaches, by their priority against the preemptor's.
Reach = Literal["lower", "lower-or-newer", "any"]
_REACH: dict[str, Reach] = {"LowerPriority": "lower", "LowerOrNewerEqualPriority": "lower-or-newer", "Any": "any"}


class Threat(NamedTuple):
    preemptor: ResourceNode
    reason: str
    reach: Reach
    threshold: int | None = None  # the highest priority that it may take


class Risk(NamedTuple):
    reason: str
    reach: Reach
    now: bool  # Otherwise only once the queue borrows what the workload holds.


def threats(queue: ResourceNode, behaviour: Behaviour) -> Iterator[Threat]:
    """By configuration alone. A threat from another queue needs this one to be borrowing."""
    if reach := _REACH.get(queue.policy.within_queue):
        yield Threat(queue, IN_QUEUE, reach)
    for other in queue.root.walk():
        policy, reach = other.policy, _REACH.get(other.policy.reclaim)
        if other is queue or not reach or other.quotas.keys().isdisjoint(queue.quotas):
            continue
        if not behaviour.fair_sharing or behaviour.reclaims_within_nominal:
            yield Threat(other, RECLAMATION, reach)
        if behaviour.fair_sharing:
            yield Threat(other, FAIR_SHARING, reach)
        if policy.borrow != "Never" and (not behaviour.fair_sharing or behaviour.threshold_overrides_shares):
            yield Threat(other, WHILE_BORROWING, "lower", policy.threshold)


def risks(snapshot: Snapshot, holding: Holding) -> list[Risk]:
    """For each reason, the gravest threat."""
    found: dict[str, Risk] = {}
    for threat in threats(holding.queue, snapshot.behaviour):
        keys = [key for key in holding.use if _could_want(threat, holding.queue, key)]
        if keys and (threat.threshold is None or holding.priority <= threat.threshold):
            risk = Risk(threat.reason, threat.reach, _is_open(snapshot, threat, holding.queue, keys))
            found[risk.reason] = max(risk, found.get(risk.reason, risk), key=lambda r: (r.now, r.reach == "any"))
    return sorted(found.values())


def _could_want(threat: Threat, victim: ResourceNode, key: FlavorResource) -> bool:
    if threat.reason != RECLAMATION:
        return key in threat.preemptor.quotas
    side = (node for node in threat.preemptor.lineage if node not in victim.lineage)
    return key in threat.preemptor.quotas and any(node.subtree.get(key) for node in side)


def _is_open(snapshot: Snapshot, threat: Threat, queue: ResourceNode, keys: list[FlavorResource]) -> bool:
    if not (snapshot.setup.is_active(queue.name) and snapshot.setup.is_active(threat.preemptor.name)):
        return False  # Kueue leaves such a queue out of its snapshot.
    if threat.reason == IN_QUEUE:
        return True
    ledger, behaviour = snapshot.ledger, snapshot.behaviour
    if not ledger.borrows(queue, keys):
        return False
    cohorts = queue.lineage[1 : queue.lineage.index(sides(queue, threat.preemptor)[0]) + 1]
    if behaviour.fair_sharing:
        return not behaviour.tree_shares or all(ledger.borrows(node, ledger.use(node)) for node in cohorts)
    return not behaviour.hierarchical or all(ledger.borrows(node, keys) for node in cohorts)
