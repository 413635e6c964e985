"""What is in the way of pods that have no place on the nodes.

Kueue's message reads alike whether they will fit later or never. To tell, we take away one kind of obstacle at a time.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from ..scheduling.decision import Decision, decide_among
from ..scheduling.requests import pinned_to_one_flavor
from ..snapshot import Snapshot
from ..topology.domains import Supposing
from ..topology.placement import Misfit
from ..topology.pods import PodsToPlace, leaves_of
from ..workloads import Holding

# What would give the pods a place. "other-pods" are those that Kueue did not place, and so never preempts for one.
Relief = Literal[
    "evicted-leave",
    "one-workload-ends",
    "workloads-end",
    "other-pods-leave",
    "workloads-and-pods-leave",
    "nodes-recover",
]
_WITHOUT_OTHER_PODS = Supposing(other_pods_leave=True)
_AT_BEST = Supposing(other_pods_leave=True, nodes_recover=True)


class NoRoom(NamedTuple):
    misfit: Misfit
    reliefs: tuple[Relief, ...]  # Each is enough by itself.
    at_best: Misfit | None  # It is set if a pod set would not fit even alone, on nodes that are empty and healthy.
    blockers: tuple[str, ...]  # the UIDs of the workloads that the first relief is about


def no_room(snapshot: Snapshot, to_place: Sequence[PodsToPlace]) -> NoRoom | None:
    """None if the pods have a place now."""
    room, empty = snapshot.room, snapshot.room.emptied()
    misfit = room.misfit(to_place)
    if misfit is None:
        return None
    if at_best := _misfit_at_best(snapshot, to_place):
        return NoRoom(misfit, (), at_best, ())
    reliefs: list[Relief] = []
    blockers: Sequence[Holding] = ()
    if not empty.misfit(to_place):
        relief, blockers = _workloads_in_the_way(snapshot, to_place)
        reliefs.append(relief)
    without_other_pods = supposing(snapshot, to_place, _WITHOUT_OTHER_PODS)
    if not room.misfit(without_other_pods):
        reliefs.append("other-pods-leave")
    if not reliefs and not empty.misfit(without_other_pods):
        reliefs.append("workloads-and-pods-leave")
    if not reliefs and not empty.misfit(supposing(snapshot, to_place, _AT_BEST)):
        reliefs.append("nodes-recover")
    return NoRoom(misfit, tuple(reliefs), None, tuple(holding.uid for holding in blockers))


def on_a_flavor_that_could_do(snapshot: Snapshot, decision: Decision) -> Decision:
    """The decision itself, unless its flavor could never hold the pods and another could."""
    if not _misfit_at_best(snapshot, decision.assignment.to_place):
        return decision
    demand = decision.assignment.demand
    for requests in pinned_to_one_flavor(decision.requests):
        other = decide_among(snapshot, demand, requests)
        has_capacity = all(
            amount <= demand.queue.potential.get(key, 0) for key, amount in other.assignment.request.items()
        )
        if has_capacity and not _misfit_at_best(snapshot, other.assignment.to_place):
            return other
    return decision


def supposing(snapshot: Snapshot, to_place: Iterable[PodsToPlace], otherwise: Supposing) -> list[PodsToPlace]:
    return [replace(pods, tree=snapshot.nodes.tree(pods.tree.flavor, otherwise) or pods.tree) for pods in to_place]


def _misfit_at_best(snapshot: Snapshot, to_place: Sequence[PodsToPlace]) -> Misfit | None:
    """Each pod set is tried alone, since it proves nothing that one takes the place of another."""
    empty = snapshot.room.emptied()
    in_doubt = (pods for pods in to_place if empty.misfit([pods]))
    return next(filter(None, (empty.misfit([pods]) for pods in supposing(snapshot, in_doubt, _AT_BEST))), None)


def _workloads_in_the_way(snapshot: Snapshot, to_place: Sequence[PodsToPlace]) -> tuple[Relief, Sequence[Holding]]:
    """For pods that would fit if all workloads were gone."""
    placed = [holding for holding in snapshot.holdings.values() if holding.places]
    evicted = [holding for holding in placed if holding.evicted]
    if evicted and not snapshot.without(evicted).room.misfit(to_place):
        return "evicted-leave", _on_its_places(snapshot.without(evicted), to_place, evicted)
    if enough := list(_enough_alone(snapshot, to_place, placed)):
        return "one-workload-ends", enough
    return "workloads-end", ()


def _on_its_places(afterwards: Snapshot, to_place: Sequence[PodsToPlace], gone: list[Holding]) -> list[Holding]:
    taken = leaves_of(afterwards.room.places(to_place))
    return [holding for holding in gone if not taken.isdisjoint(leaves_of(holding.places))]


def _enough_alone(snapshot: Snapshot, to_place: Sequence[PodsToPlace], placed: list[Holding]) -> Iterator[Holding]:
    room = snapshot.room.copy(to_place)
    for holding in placed:
        room.remove(holding.places)
        if not room.misfit(to_place):
            yield holding
        room.add(holding.places)
