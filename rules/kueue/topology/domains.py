"""A flavor's nodes, grouped by the levels of its Topology, with what they offer to Kueue's workloads."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from ....events.cached import cached_property
from ....events.facts.kueue.queues import FlavorConfigured
from ....events.facts.values import Amounts
from ...nodes import Node, Occupants

HOSTNAME = "kubernetes.io/hostname"
Path = tuple[str, ...]  # A domain's label values, from the top level down. Racks of two blocks may have one name.


class Supposing(NamedTuple):
    """What to imagine otherwise than it is, in order to tell what is in a workload's way."""

    other_pods_leave: bool = False  # those that Kueue did not place, except for the daemons that every node runs
    nodes_recover: bool = False  # those that are cordoned, not ready, or tainted by Kubernetes for their condition


AS_IT_IS = Supposing()


class Leaf(NamedTuple):
    """A domain of the lowest level. That is one node if the level is the hostname, and else their sum."""

    key: Path  # as a topology assignment names it
    capacity: Amounts
    nodes: tuple[Node, ...]


class DomainTree:
    """A domain is its index in its level. Each level is sorted by path, so a domain's children are a range of the next.

    Mirrors `newTopologyTree` in pkg/cache/scheduler/tas_topology_tree.go.
    """

    def __init__(self, flavor: FlavorConfigured, levels: Path, nodes: Sequence[Node], supposing: Supposing) -> None:
        self.flavor, self.levels = flavor, levels
        self.by_hostname = levels[-1] == HOSTNAME
        by_path: dict[Path, list[Node]] = {}
        for node in map(_recovered, nodes) if supposing.nodes_recover else nodes:
            if _belongs(node, flavor, levels):
                by_path.setdefault(tuple((node.labels or {})[level] for level in levels), []).append(node)
        self.paths = [sorted({path[:depth] for path in by_path}) for depth in range(1, len(levels) + 1)]
        self.leaves = [
            Leaf(path[-1:] if self.by_hostname else path, _capacity(by_path[path], supposing), tuple(by_path[path]))
            for path in self.paths[-1]
        ]
        self.leaf_at = {leaf.key: index for index, leaf in enumerate(self.leaves)}
        self.children = [_ranges_by_parent(paths) for paths in self.paths[1:]]
        self.parents = [[parent for parent, below in enumerate(ranges) for _ in below] for ranges in self.children]

    def path_of(self, key: Path) -> Path | None:
        """That of a leaf. None if the leaf is not in the tree, as when its node is gone."""
        return self.paths[-1][self.leaf_at[key]] if key in self.leaf_at else None


class Nodes:
    """The cluster's nodes at one moment. They are costly to read, so that is left until a flavor needs them."""

    def __init__(self, topologies: Mapping[str, Path], read: Callable[[], Sequence[Node]]) -> None:
        """`topologies` has the levels of each. `read` gives no nodes unless both they and their pods were recorded."""
        self._topologies, self._read = topologies, read
        self._trees: dict[tuple[str, Supposing], DomainTree] = {}

    @cached_property
    def recorded(self) -> Sequence[Node]:
        return self._read()

    def load(self) -> None:
        """Reads them now, for use where the database is out of reach."""
        self.recorded = self.recorded

    def unknown(self) -> "Nodes":
        """The Topologies alone, as if no node had been recorded."""
        return Nodes(self._topologies, tuple)

    def levels(self, flavor: FlavorConfigured) -> Path:
        """There are none if the flavor has no Topology, or that was not recorded."""
        return self._topologies.get(flavor.topology or "", ())

    def tree(self, flavor: FlavorConfigured, supposing: Supposing = AS_IT_IS) -> DomainTree | None:
        """None unless some usable node of the flavor is known."""
        if not (levels := self.levels(flavor)):
            return None
        tree = self._trees.get((flavor.name, supposing))
        if tree is None or tree.flavor != flavor:
            tree = self._trees[flavor.name, supposing] = DomainTree(flavor, levels, self.recorded, supposing)
        return tree if tree.leaves else None


NO_NODES = Nodes({}, tuple)


def _belongs(node: Node, flavor: FlavorConfigured, levels: Path) -> bool:
    """Mirrors `sync` and `find` in pkg/cache/scheduler/tas_nodes_cache.go."""
    labels = node.labels or {}
    has_labels = flavor.labels.items() <= labels.items() and all(level in labels for level in levels)
    return has_labels and node.is_ready and not node.cordoned


def _recovered(node: Node) -> Node:
    taints = tuple(taint for taint in node.taints if not taint.key.startswith("node.kubernetes.io/"))
    return node._replace(is_ready=True, cordoned=False, taints=taints)


def _capacity(nodes: list[Node], supposing: Supposing) -> Amounts:
    """What is left by the pods that Kueue did not place. Those that it did are counted by their assignments.

    Mirrors `belongsToNonTASCache` in pkg/controller/tas/non_tas_usage_controller.go.
    """

    def takes_room(pods: Occupants) -> bool:
        return not pods.by_topology and (pods.is_daemon or not supposing.other_pods_leave)

    capacity: Amounts = {}
    for node in nodes:
        for resource, amount in node.free(takes_room).items():
            capacity[resource] = capacity.get(resource, 0) + amount
    return capacity


def _ranges_by_parent(paths: list[Path]) -> list[range]:
    ranges: list[range] = []
    for _, siblings in groupby(paths, key=lambda path: path[:-1]):
        start = ranges[-1].stop if ranges else 0
        ranges.append(range(start, start + len(list(siblings))))
    return ranges
