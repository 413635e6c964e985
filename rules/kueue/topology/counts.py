"""How many of a workload's pods each domain has room for. Mirrors `fillInCounts`.

A search for victims asks this after each removal. So only the leaves that changed, and the domains above them, are
counted again.
"""

from collections.abc import Callable, Iterable
from copy import copy
from typing import NamedTuple

from ....events.facts.values import Amounts
from ...nodes import PODS, exclusion
from .domains import Leaf
from .pods import PodsToPlace

Free = Callable[[Leaf], Amounts]


class Count(NamedTuple):
    """The room in one domain, without the leader and beside it. Where there is no leader, the two are the same."""

    pods: int = 0
    slices: int = 0
    pods_beside_leader: int = 0
    slices_beside_leader: int = 0
    fits_leader: bool = False


class Counts:
    """`levels` has a count for each domain of each level. It does not change."""

    def __init__(self, pods: PodsToPlace, free: Free) -> None:
        self._pods = pods
        tree, tolerant = pods.tree, pods.tolerant_workers
        # Kueue looks at taints and selectors only if a leaf is one node. See `getMatchingLeaves`.
        self.usable = [not tree.by_hostname or exclusion(tolerant, leaf.nodes[0]) is None for leaf in tree.leaves]
        self.levels = [[Count()] * len(paths) for paths in tree.paths]
        self._most: dict[int | None, int | None] = {}
        self._set(self._differing(range(len(tree.leaves)), free))

    def recounted(self, leaves: Iterable[int], free: Free) -> "Counts":
        if not (differing := self._differing(leaves, free)):
            return self
        other = copy(self)
        other.levels, other._most = [counts.copy() for counts in self.levels], {}
        other._set(differing)
        return other

    def most_slices(self, level: int | None) -> int | None:
        """How many fit beside the leader in the best domain of a level, or else in all. None if the leader does not."""
        if level not in self._most:
            counts = self.levels[level or 0]
            hosts = [count for count in counts if count.fits_leader]
            if level is None:
                total = sum(count.slices for count in counts)
                room = [total - host.slices + host.slices_beside_leader for host in hosts]
            else:
                room = [host.slices_beside_leader for host in hosts]
            self._most[level] = max(room, default=None)
        return self._most[level]

    @property
    def full_leaves(self) -> int:
        """How many of those that the pods may use have no room for one."""
        return sum(is_usable and not count.pods for is_usable, count in zip(self.usable, self.levels[-1], strict=True))

    def _differing(self, leaves: Iterable[int], free: Free) -> dict[int, Count]:
        differing: dict[int, Count] = {}
        for leaf in leaves:
            if (
                self.usable[leaf]
                and (count := self._of_leaf(free(self._pods.tree.leaves[leaf]))) != self.levels[-1][leaf]
            ):
                differing[leaf] = count
        return differing

    def _set(self, of_leaves: dict[int, Count]) -> None:
        tree, changed = self._pods.tree, set(of_leaves)
        for leaf, count in of_leaves.items():
            self.levels[-1][leaf] = count
        for level in reversed(range(len(tree.levels) - 1)):
            changed, below = {tree.parents[level][child] for child in changed}, self.levels[level + 1]
            for domain in changed:
                children = tree.children[level][domain]
                self.levels[level][domain] = self._of_parent(level, below[children.start : children.stop])

    def _of_leaf(self, free: Amounts) -> Count:
        """Mirrors `fillLeafCounts`."""
        workers, leader, size = self._pods.workers, self._pods.leader, self._pods.slice_sizes[-1]
        pods = beside_leader = pods_fitting(workers.requests, free)
        fits_leader = leader is None or pods_fitting(leader.requests, free) > 0
        if leader and fits_leader:
            taken = leader.requests | {PODS: 1}
            beside_leader = pods_fitting(workers.requests, {name: free[name] - taken.get(name, 0) for name in free})
        return Count(pods, pods // size, beside_leader, beside_leader // size, fits_leader)

    def _of_parent(self, level: int, children: list[Count]) -> Count:
        """The leader goes to the child in which it displaces the fewest workers. Mirrors `fillInCountsHelper`."""
        hosts = [child for child in children if child.fits_leader]
        slices = sum(child.slices for child in children)
        slices_left = slices - min((host.slices - host.slices_beside_leader for host in hosts), default=slices)
        if level < self._pods.slice_level:
            pods = sum(child.pods for child in children)
            pods_left = pods - min((host.pods - host.pods_beside_leader for host in hosts), default=pods)
            return Count(pods, slices, pods_left, slices_left, bool(hosts))
        # A slice of this level is made of the children's smaller ones, or of their single pods.
        size, inner_size = self._pods.slice_sizes[level : level + 2]
        pods, pods_left = slices * inner_size, slices_left * inner_size
        return Count(pods, pods // size, pods_left, pods_left // size, bool(hosts))


def pods_fitting(requests: Amounts, free: Amounts) -> int:
    """Each also takes one of the node's `pods`. Mirrors `CountIn` in pkg/resources/requests.go."""
    fitting = free.get(PODS, 0)
    for resource, amount in requests.items():
        if amount:
            fitting = min(fitting, free.get(resource, 0) // amount)
    return max(0, fitting)
