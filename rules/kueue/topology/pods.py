"""The pods that have to be placed, and the places that a workload holds."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from msgspec import json
from msgspec.structs import replace

from ....events.cached import cached_property
from ....events.facts.kueue.workloads import PodSet, TopologyRequest
from ....events.facts.values import Amounts
from .domains import DomainTree, Path


class Place(NamedTuple):
    """Where the pods of one pod set are. They hold this room whether or not they exist, and even once they finish."""

    pod_set: str
    flavor: str
    by_hostname: bool
    requests: Amounts  # of one pod
    leaves: tuple[tuple[Path, int], ...]  # each with its number of pods


Places = tuple[Place, ...]


@dataclass(frozen=True)
class PodsToPlace:
    """One pod set on one flavor, with the leader that has to go with it. Kueue's `TASPodSetRequests`."""

    tree: DomainTree
    workers: PodSet
    leader: PodSet | None = None

    @cached_property
    def request(self) -> TopologyRequest:
        """In a queue whose flavors all have a topology, pods that ask for nothing are unconstrained."""
        return self.workers.topology or TopologyRequest()

    @cached_property
    def tolerant_workers(self) -> PodSet:
        """Kueue adds the flavor's tolerations to the pods."""
        return replace(self.workers, tolerations=(*self.workers.tolerations, *self.tree.flavor.tolerations))

    @property
    def is_unconstrained(self) -> bool:
        """Mirrors `isUnconstrained`."""
        return not (self.request.required or self.request.preferred)

    @cached_property
    def level(self) -> int:
        """Where the search for a single domain begins. Mirrors `levelKey`."""
        if named := self.request.required or self.request.preferred:
            return self.tree.levels.index(named)
        return 0 if self.request.slices else len(self.tree.levels) - 1

    @cached_property
    def slice_level(self) -> int:
        """Without slices, each pod is a slice of the lowest level."""
        levels, slices = self.tree.levels, self.request.slices
        return levels.index(slices[0].level) if slices else len(levels) - 1

    @cached_property
    def slice_sizes(self) -> list[int]:
        """For each level, the size of the groups in which its domains take pods. Mirrors `buildSliceSizeAtLevel`."""
        levels = self.tree.levels
        return [
            next((layer.size for layer in self.request.slices if layer.level in levels[depth:]), 1)
            for depth in range(len(levels))
        ]

    @cached_property
    def slices(self) -> int:
        return self.workers.count // self.slice_sizes[0]

    @cached_property
    def shape(self) -> tuple[DomainTree, bytes]:
        """All that decides how many of them a domain has room for."""
        alike = replace(self.workers, name="", count=0, min_count=None, topology=None)
        return self.tree, json.encode((alike, self.request.slices, self.leader and self.leader.requests))


def leaves_of(places: Places) -> set[Path]:
    return {leaf for place in places for leaf, _ in place.leaves}


def named_levels(request: TopologyRequest | None) -> list[str]:
    """The outermost comes first."""
    if request is None:
        return []
    return list(filter(None, [request.required or request.preferred, *(layer.level for layer in request.slices)]))


def is_valid(request: TopologyRequest | None, levels: Path) -> bool:
    """Slices have to nest, within the level that is asked for. See the start of `findTopologyAssignment`."""
    named = named_levels(request)
    if not set(named) <= set(levels) or named != sorted(named, key=levels.index):
        return False
    layers = request.slices if request else ()
    return all(layer.size > 0 for layer in layers) and all(
        outer.level != inner.level and outer.size % inner.size == 0 for outer, inner in pairwise(layers)
    )
