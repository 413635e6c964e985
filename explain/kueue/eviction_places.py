"""The part that nodes played in an eviction: a preemption for its place, or a node that failed."""

from ...events.facts.kueue.workloads import TopologyAssigned
from ...projector.kueue.contests import places_lost
from ...projector.kueue.history import KueueHistory, places_in
from ...projector.rows import EvictionRow
from ...rules.kueue.topology.pods import PodsToPlace, is_valid, leaves_of
from ...rules.kueue.topology.replacement import Vacancy, vacancy
from ...rules.kueue.verification.choice import is_for_its_place
from ...rules.kueue.verification.reruns import Rerun
from ...rules.kueue.workloads import as_placed
from ..amounts import totals
from .answers.places import LostPlace, NodeFailure, PreemptorsPods
from .eviction_analysis import EvictionAnalysis
from .places import failed_node, place_names, pods_asked


def lost_place(history: KueueHistory, row: EvictionRow, analysis: EvictionAnalysis) -> LostPlace | None:
    """Kueue names the topology to a preemptor only if that has its quota, so its word will do without the nodes."""
    if not analysis.is_preemption or row.reconstructed:
        return None
    told, rerun = analysis.evidence.told_preemptor, analysis.rerun
    if told.victims:
        quota_was_free = told.topology is not None and not told.shortfalls
    else:
        quota_was_free = rerun is not None and rerun.decision.misfit is not None
    if not quota_was_free and not (rerun and is_for_its_place(rerun)):
        return None
    return LostPlace(
        quota_was_free=quota_was_free,
        places=place_names(leaves_of(places_lost(history, row))),
        preemptor_took_it=analysis.sequel is not None and analysis.sequel.took_its_place,
    )


def restarted_on(history: KueueHistory, row: EvictionRow) -> list[str]:
    """The places of its next run."""
    if row.reserved_again_version is None or row.reconstructed:
        return []
    span = history.spans.first_after(row.uid, row.reserved_again_version)
    return place_names(leaves_of(places_in(span))) if span else []


def preemptors_pods(rerun: Rerun) -> PreemptorsPods | None:
    """Those that had no place."""
    misfit = rerun.plausible.snapshot.room.misfit(rerun.decision.assignment.to_place)
    if misfit is None:
        return None
    workers, asked = misfit.pods.workers, pods_asked(misfit.pods.workers, misfit.pods.leader is not None)
    return PreemptorsPods(asked=asked, each=totals(workers.requests), fitting=misfit.fitting_pods)


def node_failure(history: KueueHistory, row: EvictionRow, analysis: EvictionAnalysis) -> NodeFailure | None:
    if row.reason != "NodeFailures":
        return None
    # A second failure evicts it at once, and then only the message has that node. A name counts if it was the job's.
    named = row.message.rpartition(": ")[2].replace(",", " ").split()
    assigned = (event.fact for event in history.events_of(row.uid) if isinstance(event.fact, TopologyAssigned))
    domains = (domain for fact in assigned for place in fact.pod_sets.values() for domain in place.domains)
    own = {value for domain in domains for value in domain.values}
    names = sorted(own.intersection(named))
    if not names:
        return None
    nodes = [failed_node(analysis.evidence.nodes, name) for name in names]
    left = _vacancy(history, row, analysis, names[0]) if len(names) == 1 else None
    if left is None:
        return NodeFailure(nodes=nodes)
    return NodeFailure(
        nodes=nodes, pods=left.pods, spare=left.fitting, level=left.level, domain="/".join(left.domain) or None
    )


def _vacancy(history: KueueHistory, row: EvictionRow, analysis: EvictionAnalysis, node: str) -> Vacancy | None:
    """The first that our rules cannot fill. Where they can, Kueue saw another state, and the numbers say nothing."""
    snapshot, state = analysis.snapshot, history.state_of(row.uid, row.version)
    pod_sets = {pod_set.name: pod_set for pod_set in state.size.pod_sets} if state else {}
    for place in places_lost(history, row):
        flavor, pod_set = snapshot.setup.flavors.get(place.flavor), pod_sets.get(place.pod_set)
        tree = snapshot.nodes.tree(flavor) if flavor else None
        if tree and pod_set and is_valid(pod_set.topology, tree.levels):
            left = vacancy(snapshot.room, PodsToPlace(tree, as_placed(pod_set, 1, place.requests)), place, node)
            if left and left.fitting < left.pods:
                return left
    return None
