"""Who may preempt a queue's workloads, and which of those threats apply to one running workload.

Kueue never asks this. The rules here are those of `classical` and `fair`, seen from the victim's side.
"""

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
    """One way in which the workloads of the queue `preemptor` may evict those of a given queue."""

    preemptor: ResourceNode
    reason: str
    reach: Reach
    threshold: int | None = None  # the highest priority that it may take


class Risk(NamedTuple):
    """A reason for which one workload could be preempted."""

    reason: str
    reach: Reach
    now: bool  # If not, it applies only once the queue borrows what the workload holds.


def threats(queue: ResourceNode, behaviour: Behaviour) -> Iterator[Threat]:
    """What the configuration alone allows. A threat from another queue also needs this one to be borrowing."""
    if reach := _REACH.get(queue.policy.within_queue):
        yield Threat(queue, IN_QUEUE, reach)
    for other in queue.root.walk():
        policy = other.policy
        reach = _REACH.get(policy.reclaim)
        if other is queue or not reach or other.quotas.keys().isdisjoint(queue.quotas):
            continue
        if not behaviour.fair_sharing or behaviour.reclaims_within_nominal:
            yield Threat(other, RECLAMATION, reach)
        if behaviour.fair_sharing:
            yield Threat(other, FAIR_SHARING, reach)
        if policy.borrow != "Never" and (not behaviour.fair_sharing or behaviour.threshold_overrides_shares):
            yield Threat(other, WHILE_BORROWING, "lower", policy.threshold)


def risks(snapshot: Snapshot, holding: Holding) -> list[Risk]:
    """For each reason, the gravest threat to this workload."""
    gravest: dict[str, Risk] = {}
    for threat in threats(holding.queue, snapshot.behaviour):
        wanted = [key for key in holding.use if _could_want(threat, holding.queue, key)]
        is_above_threshold = threat.threshold is not None and holding.priority > threat.threshold
        if not wanted or is_above_threshold:
            continue
        risk = Risk(threat.reason, threat.reach, now=_applies_now(snapshot, threat, holding.queue, wanted))
        if risk.reason not in gravest or _gravity(risk) >= _gravity(gravest[risk.reason]):
            gravest[risk.reason] = risk
    return sorted(gravest.values())


def _gravity(risk: Risk) -> tuple[bool, bool]:
    return risk.now, risk.reach == "any"


def _could_want(threat: Threat, victim_queue: ResourceNode, key: FlavorResource) -> bool:
    """A preemptor has to list the resource. To reclaim it, its side of the tree also has to own some."""
    if key not in threat.preemptor.quotas:
        return False
    if threat.reason != RECLAMATION:
        return True
    preemptor_side = (node for node in threat.preemptor.lineage if node not in victim_queue.lineage)
    return any(node.subtree.get(key) for node in preemptor_side)


def _applies_now(snapshot: Snapshot, threat: Threat, victim_queue: ResourceNode, wanted: list[FlavorResource]) -> bool:
    setup, ledger, behaviour = snapshot.setup, snapshot.ledger, snapshot.behaviour
    if not (setup.is_active(victim_queue.name) and setup.is_active(threat.preemptor.name)):
        return False  # Kueue leaves such a queue out of its snapshot.
    if threat.reason == IN_QUEUE:
        return True
    if not ledger.borrows(victim_queue, wanted):
        return False
    # A cohort below the common ancestor shields the victim, unless it borrows too.
    victim_side, _ = sides(victim_queue, threat.preemptor)
    cohorts = victim_queue.lineage[1 : victim_queue.lineage.index(victim_side) + 1]
    if behaviour.fair_sharing:
        return not behaviour.tree_shares or all(ledger.borrows(cohort, ledger.use(cohort)) for cohort in cohorts)
    return not behaviour.hierarchical or all(ledger.borrows(cohort, wanted) for cohort in cohorts)
