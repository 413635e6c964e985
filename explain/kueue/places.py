"""Puts what the rules of topology found into the parts of an answer."""

from collections import Counter
from collections.abc import Iterable

from ...events.facts.kueue.workloads import PodSet, TopologyRequest
from ...projector.kueue.history import KueueHistory
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.topology.domains import Nodes, Path, Supposing
from ...rules.kueue.topology.placement import Misfit
from ...rules.kueue.topology.pods import leaves_of
from ...rules.kueue.waiting.no_room import NoRoom, supposing
from ...rules.nodes import exclusion, lacking
from ..amounts import importance, totals
from ..answers.base import Amount
from .answers import pending
from .answers import places as answers

_MOST_OTHER_PODS = 10


def place_names(leaves: Iterable[Path]) -> list[str]:
    return sorted("/".join(leaf) for leaf in leaves)


def pods_asked(pod_set: PodSet, has_leader: bool = False) -> answers.PodsAsked:
    request = pod_set.topology or TopologyRequest()
    return answers.PodsAsked(
        pod_set=pod_set.name,
        pods=pod_set.count,
        has_leader=has_leader,
        required=request.required,
        preferred=request.preferred,
        slices=[answers.Slices(level=layer.level, size=layer.size) for layer in request.slices],
    )


def room_of(crowded: NoRoom) -> answers.NoRoom:
    misfit = crowded.at_best or crowded.misfit
    pods = misfit.pods
    # The pod set that can never fit need not be the first to fail.
    is_same = pods.workers.name == crowded.misfit.pods.workers.name
    return answers.NoRoom(
        asked=pods_asked(pods.workers, pods.leader is not None),
        flavor=pods.tree.flavor.name,
        fitting=(crowded.misfit if is_same else misfit).fitting_pods,
        reliefs=list(crowded.reliefs),
        at_best=crowded.at_best.fitting_pods if crowded.at_best else None,
    )


def as_failure(snapshot: Snapshot, misfit: Misfit, message: str) -> pending.TopologyFailure:
    """In the terms of Kueue's `message`. That blames the first resource by the alphabet, and this the scarcest.

    A taint can name another team, so it is given only if Kueue has already told the workload of it.
    """
    pods, tree = misfit.pods, misfit.pods.tree
    excluded = Counter[tuple[str, str | None]]()
    for leaf in tree.leaves if tree.by_hostname else ():
        if barred := exclusion(pods.tolerant_workers, leaf.nodes[0]):
            excluded[
                ("taint", barred.detail if f'"{barred.detail}:' in message else None)
                if barred.obstacle == "taint"
                else ("nodeSelector", None)
            ] += 1
        elif short := lacking(pods.workers.requests, snapshot.room.free(tree, leaf)):
            excluded["resource", min(short, key=importance)] += 1
    return pending.TopologyFailure(
        problem="no-room",
        name=tree.flavor.topology,
        level=pods.request.required,
        fitting=misfit.fitting,
        wanted=pods.slices,
        unit="pod" if pods.slice_sizes[0] == 1 else "slice",
        nodes=len(tree.leaves) if excluded else None,
        excluded=[
            pending.ExcludedNodes(reason=reason, detail=detail, nodes=nodes)
            for (reason, detail), nodes in sorted(excluded.items(), key=str)
        ],
    )


def failed_node(nodes: Nodes, name: str) -> answers.FailedNode:
    node = next((node for node in nodes.recorded if node.name == name), None)
    if node is None:
        return answers.FailedNode(name=name, fate="deleted" if nodes.recorded else None)
    is_tainted = any(taint.effect != "PreferNoSchedule" for taint in node.taints)
    return answers.FailedNode(name=name, fate="not-ready" if not node.is_ready else "tainted" if is_tainted else None)


# These two are for an administrator alone.


def idle_on_nodes(snapshot: Snapshot, misfit: Misfit) -> list[Amount]:
    """Of the scarcest resource that the pods ask for, over all of the flavor's nodes."""
    tree = misfit.pods.tree
    scarcest = sorted(misfit.pods.workers.requests, key=importance)[:1]
    free = [snapshot.room.free(tree, leaf) for leaf in tree.leaves]
    return totals({resource: sum(max(0, of_leaf.get(resource, 0)) for of_leaf in free) for resource in scarcest})


def other_pods(history: KueueHistory, snapshot: Snapshot, crowded: NoRoom) -> list[answers.OtherPod]:
    """Those on the nodes that the workload would get if they left."""
    if {"other-pods-leave", "workloads-and-pods-leave"}.isdisjoint(crowded.reliefs):
        return []
    room = snapshot.room if "other-pods-leave" in crowded.reliefs else snapshot.room.emptied()
    (pods,) = supposing(snapshot, [crowded.misfit.pods], Supposing(other_pods_leave=True))
    leaves = (pods.tree.leaves[pods.tree.leaf_at[leaf]] for leaf in sorted(leaves_of(room.places([pods]))))
    nodes = [node.name for leaf in leaves for node in leaf.nodes]
    rows = history.cluster_objects.unplaced_pods(history.moment, nodes)[:_MOST_OTHER_PODS]
    return [answers.OtherPod(namespace=row.namespace, name=row.name, node=row.node or "") for row in rows]
