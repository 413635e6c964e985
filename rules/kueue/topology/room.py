"""The room that workloads hold on the nodes, and whether more pods fit beside them. Kueue's `TASFlavorSnapshot`."""

from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from functools import partial

from ....events.facts.values import Amounts
from ...nodes import PODS
from ..versions import Behaviour
from . import placement
from .counts import Counts, pods_fitting
from .domains import DomainTree, Leaf, Path
from .placement import Misfit
from .pods import Place, Places, PodsToPlace

_Key = tuple[str, Path]  # a flavor, or none if flavors share the leaf, and the leaf
_MOST_CHANGES = 20_000  # A replay would otherwise keep them all.


class Room:
    """Whoever tries out a removal or an admission does so on a copy, which keeps what has been counted so far."""

    def __init__(self, behaviour: Behaviour) -> None:
        self._behaviour = behaviour
        self._held: Mapping[Hashable, Places] = {}
        self._used: dict[_Key, Amounts] = {}  # Copies share the amounts, so those are replaced and never changed.
        self._changes: list[Path] = []
        self._counts: dict[Hashable, tuple[Counts, int]] = {}  # by shape, with how many changes they include
        self._empty: Room | None = None

    def copy(self, pod_sets: Sequence[PodsToPlace] = ()) -> "Room":
        """The `pod_sets` that the copy is for are counted here first, so that the next copy need not count them."""
        for pods in pod_sets:
            self.counts(pods)
        other = copy(self)
        other._used, other._changes, other._counts = self._used.copy(), self._changes.copy(), self._counts.copy()
        other._empty = self.emptied()
        return other

    def emptied(self) -> "Room":
        """With all workloads gone, as in `WithSimulateEmpty`. The pods that Kueue did not place stay."""
        self._empty = self._empty or Room(self._behaviour)
        return self._empty

    def with_only(self, held: Mapping[Hashable, Places]) -> "Room":
        """A copy that has these places in place of those that it was last given in this way."""
        room = self.copy()
        for holder, places in self._held.items():
            if held.get(holder) is not places:
                room.remove(places)
        for holder, places in held.items():
            if self._held.get(holder) is not places:
                room.add(places)
        room._held = held
        return room

    def add(self, places: Places, sign: int = 1) -> None:
        """Mirrors `updateTASUsage`."""
        for place in places:
            scope, requests = self._scope(place.flavor, place.by_hostname), place.requests | {PODS: 1}
            for leaf, pods in place.leaves:
                used = self._used[scope, leaf] = self._used.get((scope, leaf), {}).copy()
                for resource, amount in requests.items():
                    used[resource] = used.get(resource, 0) + sign * pods * amount
                self._changes.append(leaf)
        if len(self._changes) > _MOST_CHANGES:
            self._changes, self._counts = [], {}

    def remove(self, places: Places) -> None:
        self.add(places, -1)

    def free(self, tree: DomainTree, leaf: Leaf) -> Amounts:
        used = self._used.get((self._scope(tree.flavor.name, tree.by_hostname), leaf.key))
        return {name: amount - used.get(name, 0) for name, amount in leaf.capacity.items()} if used else leaf.capacity

    def counts(self, pods: PodsToPlace) -> Counts:
        tree, free = pods.tree, partial(self.free, pods.tree)
        counts, included = self._counts.get(pods.shape) or (Counts(pods, free), len(self._changes))
        if included < len(self._changes):
            changed = {tree.leaf_at[leaf] for leaf in self._changes[included:] if leaf in tree.leaf_at}
            counts = counts.recounted(changed, free)
        self._counts[pods.shape] = counts, len(self._changes)
        return counts

    def misfit(self, pod_sets: Sequence[PodsToPlace]) -> Misfit | None:
        """The first pod set that has no place. Each comes on top of the earlier ones, and Kueue never goes back.

        Mirrors `FindTopologyAssignmentsForFlavor`.
        """
        room = self.copy(pod_sets) if len(pod_sets) > 1 else self
        for pods in pod_sets:
            if misfit := placement.misfit(pods, room.counts(pods)):
                return misfit
            if pods is not pod_sets[-1]:
                room.add(room._places(pods))
        return None

    def places(self, pod_sets: Sequence[PodsToPlace]) -> Places:
        """Where they go. There are no places unless all of them fit."""
        if not pod_sets or self.misfit(pod_sets):
            return ()
        room, places = self.copy(pod_sets), list[Place]()
        for pods in pod_sets:
            places += (its_places := room._places(pods))
            room.add(its_places)
        return tuple(places)

    def has_free(self, places: Places, pod_sets: Sequence[PodsToPlace]) -> bool:
        """Whether the places that were chosen for these pod sets are still free. Mirrors `Fits`."""
        trees = {pods.tree.flavor.name: pods.tree for pods in pod_sets}
        return all(
            pods_fitting(place.requests, self.free(tree, tree.leaves[tree.leaf_at[leaf]])) >= pods
            for place in places
            for tree in [trees[place.flavor]]
            for leaf, pods in place.leaves
        )

    def _places(self, pods: PodsToPlace) -> Places:
        return placement.places(pods, self.counts(pods), self._behaviour.packs_unconstrained)

    def _scope(self, flavor: str, by_hostname: bool) -> str:
        """Before v0.18, two flavors with the same nodes each took them for their own."""
        return "" if by_hostname and self._behaviour.flavors_share_nodes else flavor
