"""Says whose shares fair sharing compared, and what they came from."""

from ...events.quantity import to_quantity
from ...rules.kueue.preemption import fair
from ...rules.kueue.quota.ledger import Ledger
from ...rules.kueue.quota.shares import dominant_resource, share
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.verification.reruns import Rerun
from ...rules.kueue.versions import Behaviour
from ...rules.kueue.workloads import FlavorAssignment, Holding
from ...rules.terms import FlavorResource
from ..amounts import amounts
from .answers.evictions import AdminShares, ComparedShare, DominantResource


def as_compared(node: ResourceNode) -> ComparedShare:
    return ComparedShare(node=node.name, is_cohort=not node.is_queue)


def victims_side(rerun: Rerun) -> ComparedShare | None:
    """It is the victim's queue or lies above that, so its tenant may see it."""
    snapshot, demand, victim = rerun.plausible
    if not snapshot.behaviour.fair_sharing or victim.queue is demand.queue:
        return None
    _, side = fair.compared_nodes(snapshot, rerun.decision.assignment, victim)
    return as_compared(side)


def compared_shares(snapshot: Snapshot, assignment: FlavorAssignment, victim: Holding) -> AdminShares | None:
    behaviour, preempting_queue = snapshot.behaviour, assignment.demand.queue
    if not behaviour.fair_sharing or victim.queue is preempting_queue:
        return None
    preemptor_side, victim_side = fair.compared_nodes(snapshot, assignment, victim)
    with_preemptor = snapshot.ledger.copy()
    with_preemptor.add(preempting_queue, assignment.request)
    return AdminShares(
        preemptor_side=preemptor_side.name,
        preemptor_share=share(with_preemptor, preemptor_side, behaviour).finite,
        victim_side=victim_side.name,
        victim_share=snapshot.share(victim_side).finite,
        victim_share_after=snapshot.without([victim]).share(victim_side).finite,
        preemptor_resource=_dominant(with_preemptor, preemptor_side, behaviour),
        victim_resource=_dominant(snapshot.ledger, victim_side, behaviour),
    )


def keys_behind(shares: AdminShares | None) -> list[FlavorResource]:
    """The flavors and resources that the two shares come from, which need not be the contested ones."""
    sides = filter(None, (shares.preemptor_resource, shares.victim_resource) if shares else ())
    return [(amount.flavor or "", amount.resource) for side in sides for amount in side.borrowed]


def _dominant(ledger: Ledger, node: ResourceNode, behaviour: Behaviour) -> DominantResource | None:
    dominant = dominant_resource(ledger, node, behaviour)
    if dominant is None:
        return None
    lendable = to_quantity(dominant.resource, dominant.lendable)
    return DominantResource(borrowed=amounts(dominant.borrowed), lendable=lendable, weight=node.spec.weight)
