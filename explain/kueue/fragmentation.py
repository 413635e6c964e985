"""How much of what is idle on a flavor's nodes one job could get, at each level of its topology."""

from collections import Counter
from collections.abc import Iterator

from ...events.quantity import to_units
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.topology.domains import DomainTree
from ..amounts import importance
from ..answers.reports import Fragmentation, LargestRequest


def fragmentation(snapshot: Snapshot, queue: str | None) -> Iterator[Fragmentation]:
    """For each flavor whose nodes are known, of the scarcest resource that a queue, or this queue, has quota for."""
    queues = snapshot.forest.queues
    keys = {key for name, node in queues.items() if queue in (None, name) for key in node.quotas}
    for name in sorted(snapshot.setup.topology_flavors & {flavor for flavor, _ in keys}):
        if tree := snapshot.nodes.tree(snapshot.setup.flavors[name]):
            offered = (resource for flavor, resource in keys if flavor == name and _is_on_nodes(tree, resource))
            if resource := min(offered, key=importance, default=None):
                yield _of_flavor(snapshot, tree, resource)


def _is_on_nodes(tree: DomainTree, resource: str) -> bool:
    return any(resource in leaf.capacity for leaf in tree.leaves)


def _of_flavor(snapshot: Snapshot, tree: DomainTree, resource: str) -> Fragmentation:
    idle = [max(0, snapshot.room.free(tree, leaf).get(resource, 0)) for leaf in tree.leaves]
    sizes = [sum(node.allocatable.get(resource, 0) for node in leaf.nodes) for leaf in tree.leaves]

    def largest(level: str | None, depth: int) -> LargestRequest:
        in_all, in_whole_nodes = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
        for path, amount, size in zip(tree.paths[-1], idle, sizes, strict=True):
            in_all[path[:depth]] += amount
            in_whole_nodes[path[:depth]] += amount if amount == size else 0
        return LargestRequest(
            level=level,
            domains=len(in_all),
            largest=to_units(resource, max(in_all.values())),
            in_whole_nodes=to_units(resource, max(in_whole_nodes.values())) if tree.by_hostname else None,
        )

    return Fragmentation(
        flavor=tree.flavor.name,
        resource=resource,
        total=to_units(resource, sum(sizes)),
        idle=to_units(resource, sum(idle)),
        levels=[largest(level, depth) for depth, level in enumerate([None, *tree.levels])],
    )
