"""Which of a workload's pods need a place on the nodes, and whether our rules can tell if they have one.

Kueue has this in pkg/scheduler/flavorassigner/tas_flavorassigner.go.
"""

from collections.abc import Iterable

from ..snapshot import Snapshot
from ..topology.pods import PodsToPlace, is_valid
from ..workloads import Demand, as_placed
from .requests import GroupRequest, GroupRequests, group_requests

# With these Kueue chooses other domains than our rules, though it finds a place for a pod set just as often.
_OTHER_CHOICES = (
    "TASBalancedPlacement",
    "TASProfileLeastFreeCapacity",
    "TASProfileMostFreeCapacity",
    "TASRespectNodeAffinityPreferred",
)


def pods_to_place(
    snapshot: Snapshot, demand: Demand, chosen: Iterable[tuple[GroupRequest, str]]
) -> tuple[PodsToPlace, ...]:
    """For the requests that were given a flavor with a topology. Mirrors `WorkloadsTopologyRequests`.

    There are none if the placement is unknown. The decision then rests on quota alone.
    """
    chosen = [(request, flavor) for request, flavor in chosen if flavor in snapshot.setup.topology_flavors]
    if not chosen or _is_unknown(
        snapshot, demand, tuple(request._replace(flavors=(name,)) for request, name in chosen)
    ):
        return ()
    by_name = {part.pod_set.name: as_placed(part.pod_set, part.pods, part.totals) for part in demand.pod_sets}
    to_place: list[PodsToPlace] = []
    for request, flavor in chosen:
        tree = snapshot.nodes.tree(snapshot.setup.flavors[flavor])
        # Of two pod sets in one group, the smaller is the leader. Mirrors `findLeaderAndWorkers`.
        together = sorted((by_name[pod_set.name] for pod_set in request.pod_sets), key=lambda pod_set: -pod_set.count)
        if tree and (with_pods := [pod_set for pod_set in together if pod_set.count]):
            to_place.append(PodsToPlace(tree, *with_pods))
    return tuple(to_place)


def is_placement_unknown(snapshot: Snapshot, demand: Demand) -> bool:
    """Whether the workload may land on a flavor with a topology, and our rules cannot tell if it has room there."""
    return _is_unknown(snapshot, demand, group_requests(snapshot, demand))


def chooses_other_domains(snapshot: Snapshot) -> bool:
    return any(snapshot.setup.gates.get(gate) for gate in _OTHER_CHOICES)


def _is_unknown(snapshot: Snapshot, demand: Demand, requests: GroupRequests) -> bool:
    setup, nodes = snapshot.setup, snapshot.nodes
    placed = [request for request in requests if not setup.topology_flavors.isdisjoint(request.flavors)]
    if not placed:
        return False
    names = [pod_set.name for request in placed for pod_set in request.pod_sets]
    flavors = [
        (request, setup.flavors[name])
        for request in placed
        for name in request.flavors
        if name in setup.topology_flavors
    ]
    return (
        not snapshot.behaviour.known_placement
        # An elastic job keeps its places as it grows.
        or demand.replaces is not None
        # A check may provision nodes or send the job to another cluster, and then Kueue places it later or not at all.
        or bool(setup.queues[demand.queue.name].checks)
        # Kueue refuses a pod set with two such flavors, and a group of more than two pod sets.
        or len(set(names)) < len(names)
        or any(len(request.pod_sets) > 2 for request in placed)
        # Where one pod set goes decides whether the next has room.
        or (len(placed) > 1 and chooses_other_domains(snapshot))
        or not all(
            nodes.tree(flavor) and all(is_valid(pod_set.topology, nodes.levels(flavor)) for pod_set in request.pod_sets)
            for request, flavor in flavors
        )
    )
