"""Chooses the domains for one pod set, once it is known how many pods each has room for.

It first looks for a single domain, or else takes several of the top level. Then it goes down level by level, and shares
the pods out among the children of what it has chosen. Mirrors `findTopologyAssignment`.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .counts import Count, Counts
from .pods import Place, Places, PodsToPlace


class Misfit(NamedTuple):
    """Pods that have no place. Kueue's message has the same numbers: see `notFitMessage`."""

    pods: PodsToPlace
    fitting: int  # how many of the slices have room: in the best domain if one is required, and else in all
    counts: Counts

    @property
    def fitting_pods(self) -> int:
        return self.fitting * self.pods.slice_sizes[0]


class _Share(NamedTuple):
    """The pods that go to one domain."""

    domain: int
    pods: int
    has_leader: bool


def misfit(pods: PodsToPlace, counts: Counts) -> Misfit | None:
    """None if the pods have a place. A preference never keeps them from one, since it gives way up to the top."""
    fitting = counts.most_slices(pods.level if pods.request.required else None)
    return None if fitting is not None and fitting >= pods.slices else Misfit(pods, fitting or 0, counts)


def places(pods: PodsToPlace, counts: Counts, packs: bool) -> Places:
    """For pods that are known to fit. With `packs`, unconstrained pods go to the fullest domains first."""
    search = _Search(pods, counts, fullest_first=packs and pods.is_unconstrained)
    tree = pods.tree
    level, shares = search.first_choice()
    for below in range(level + 1, len(tree.levels)):
        shares = search.descend(below, shares)
    leaves = [(tree.leaves[share.domain].key, share) for share in sorted(shares)]
    of_workers = tuple((key, share.pods) for key, share in leaves if share.pods)
    of_leader = tuple((key, 1) for key, share in leaves if share.has_leader)
    return tuple(
        Place(pod_set.name, tree.flavor.name, tree.by_hostname, pod_set.requests, its_leaves)
        for pod_set, its_leaves in ((pods.workers, of_workers), (pods.leader, of_leader))
        if pod_set
    )


class _Search:
    def __init__(self, pods: PodsToPlace, counts: Counts, fullest_first: bool) -> None:
        self._pods, self._levels, self._fullest_first = pods, counts.levels, fullest_first

    def first_choice(self) -> tuple[int, list[_Share]]:
        """The tightest domain for them all, at the lowest level that has one. Mirrors `findLevelWithFitDomains`."""
        pods, has_leader = self._pods, self._pods.leader is not None
        level = pods.level
        while True:
            counts = self._levels[level]
            fitting = [
                (count.slices_beside_leader, count.pods_beside_leader, domain)
                for domain, count in enumerate(counts)
                if count.fits_leader and count.slices_beside_leader >= pods.slices
            ]
            if fitting:
                *_, tightest = min(fitting)
                return level, [_Share(tightest, pods.slices * pods.slice_sizes[0], has_leader)]
            if level == 0 or pods.is_unconstrained:
                return level, list(self._share_out(level, range(len(counts)), pods.workers.count, has_leader))
            level -= 1

    def descend(self, level: int, shares: list[_Share]) -> list[_Share]:
        """Down to the level of the slices, the pods are shared out afresh among all chosen domains' children."""
        pods, children = self._pods, self._pods.tree.children[level - 1]
        if level <= pods.slice_level:
            pooled = (child for share in shares for child in children[share.domain])
            return list(self._share_out(level, pooled, pods.workers.count, pods.leader is not None))
        return [
            part
            for share in shares
            for part in self._share_out(level, children[share.domain], share.pods, share.has_leader)
        ]

    def _share_out(self, level: int, domains: Iterable[int], pods: int, has_leader: bool) -> Iterator[_Share]:
        """Fills domains in turn, and takes the tightest for the rest. Mirrors `updateCountsToMinimumGeneric`."""
        counts, size = self._levels[level], self._pods.slice_sizes[level]
        remaining = pods // size
        ordered = self._in_order(level, domains)
        if has_leader:
            ordered = _leader_first(counts, ordered, remaining)
        for position, domain in enumerate(ordered):
            room = _room(counts[domain], has_leader)
            if room >= remaining:
                others = ordered[position : position + 1 if self._fullest_first else None]
                enough = (other for other in others if _room(counts[other], has_leader) >= remaining)
                yield _Share(
                    min(enough, key=lambda other: _room(counts[other], has_leader)), remaining * size, has_leader
                )
                return
            yield _Share(domain, room * size, has_leader)
            remaining, has_leader = remaining - room, False

    def _in_order(self, level: int, domains: Iterable[int]) -> list[int]:
        """Mirrors `sortedDomains`. Within a slice Kueue sorts before it counts, so there the fullest come first."""
        counts = self._levels[level]
        sign = 1 if self._fullest_first or level > self._pods.slice_level else -1
        return sorted(domains, key=lambda domain: (sign * counts[domain].slices, counts[domain].pods, domain))


def _room(count: Count, has_leader: bool) -> int:
    if not has_leader:
        return count.slices
    return count.slices_beside_leader if count.fits_leader else -1


def _leader_first(counts: list[Count], ordered: list[int], slices: int) -> list[int]:
    """Moves up the first domain in which the leader leaves enough room overall. Mirrors `prioritizeLeaderDomain`."""
    spare = sum(counts[domain].slices for domain in ordered) - slices
    host = next(
        domain
        for domain in ordered
        if counts[domain].fits_leader and counts[domain].slices - counts[domain].slices_beside_leader <= spare
    )
    return [host, *(domain for domain in ordered if domain != host)]
