"""The cohort trees, and the quota arithmetic that does not depend on use.

Kueue has this arithmetic in pkg/cache/scheduler/resource_node.go.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ....events.cached import cached_property
from ....events.facts.kueue.queues import CohortConfigured, Policy, QueueConfigured, QuotaConfigured
from ....events.facts.values import Quota
from ...terms import FlavorResource, Use

_NO_QUOTA = Quota()


@dataclass(eq=False)
class ResourceNode:
    """A ClusterQueue or a cohort, as Kueue's `resourceNode`. `Forest` fills it in, and it never changes afterwards."""

    spec: QuotaConfigured
    implicit: bool = False  # It is a cohort that others name, but that has no object.
    parent: "ResourceNode | None" = None
    children: list["ResourceNode"] = field(default_factory=list["ResourceNode"])
    root: "ResourceNode" = field(init=False, repr=False)
    depth: int = 0  # the distance to the root
    height: int = 0  # the distance to the farthest leaf
    cyclic: bool = False  # The cohorts of its tree form a cycle, so Kueue schedules nothing in it.
    quotas: dict[FlavorResource, Quota] = field(default_factory=dict[FlavorResource, Quota])
    subtree: Use = field(default_factory=Use)  # `SubtreeQuota`: its nominal quota, plus what its children lend
    guaranteed: Use = field(default_factory=Use)  # `localQuota`: what its lending limit keeps from its parent
    ceilings: Use = field(default_factory=Use)  # `subtree` plus its borrowing limit, where it has one
    potential: Use = field(default_factory=Use)  # `potentialAvailable`: the most that it could ever hold

    @property
    def name(self) -> str:
        return self.spec.name

    @cached_property
    def lineage(self) -> tuple["ResourceNode", ...]:
        """Itself, then its ancestors up to the root."""
        lineage: list[ResourceNode] = [self]
        while parent := lineage[-1].parent:
            lineage.append(parent)
        return tuple(lineage)

    @property
    def is_queue(self) -> bool:
        return isinstance(self.spec, QueueConfigured)

    @property
    def policy(self) -> Policy:
        """A cohort has the default policy, which preempts nothing."""
        return self.spec.policy if isinstance(self.spec, QueueConfigured) else Policy()

    def quota(self, key: FlavorResource) -> Quota:
        return self.quotas.get(key, _NO_QUOTA)

    def walk(self) -> Iterator["ResourceNode"]:
        """Yields this node and all below it, parents first."""
        stack: list[ResourceNode] = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += reversed(node.children)


class Forest:
    """All the trees of a cluster. A queue without a cohort is a tree by itself."""

    def __init__(self, specs: Iterable[QuotaConfigured], lending_limits: bool = True) -> None:
        nodes = [ResourceNode(spec) for spec in sorted(specs, key=lambda spec: spec.name)]
        self.queues = {node.name: node for node in nodes if node.is_queue}
        self.cohorts = {node.name: node for node in nodes if not node.is_queue}
        ancestors: dict[ResourceNode, ResourceNode] = {}
        for node in nodes:
            self._attach(node, ancestors)
        roots = [node for node in (*self.cohorts.values(), *self.queues.values()) if node.parent is None]
        self.roots = sorted(roots, key=lambda node: node.name)
        for root in self.roots:
            _fill_in(root, lending_limits)

    def _attach(self, node: ResourceNode, ancestors: dict[ResourceNode, ResourceNode]) -> None:
        """Links a node to its parent. The link that would close a cycle is left out, so that every walk ends.

        `ancestors` has one for each linked node, as a short cut to its root.
        """
        parent_name = node.spec.parent
        if parent_name is None:
            return
        if parent_name not in self.cohorts:
            self.cohorts[parent_name] = ResourceNode(CohortConfigured(name=parent_name), implicit=True)
        root = parent = self.cohorts[parent_name]
        while root in ancestors:
            root = ancestors[root]
        if root is node:
            node.cyclic = True
        else:
            node.parent, ancestors[node] = parent, root
            parent.children.append(node)


def sides(one: ResourceNode, other: ResourceNode) -> tuple[ResourceNode, ResourceNode]:
    """For two queues of one tree, returns the child of their lowest common ancestor that leads to each.

    Those two are siblings, and only the shares of siblings can be compared.
    Mirrors `getAlmostLCAs` in pkg/scheduler/preemption/fairsharing/least_common_ancestor.go.
    """
    for one_side, other_side in zip(reversed(one.lineage), reversed(other.lineage), strict=False):
        if one_side is not other_side:
            return one_side, other_side
    return one, other


def _fill_in(root: ResourceNode, lending_limits: bool) -> None:
    """Quota is added up from the leaves. What a node could borrow then follows from the root down."""
    parents_first = list(root.walk())
    for node in reversed(parents_first):
        _add_up_quota(node, lending_limits)
    for node in parents_first:
        node.root, node.depth = root, node.parent.depth + 1 if node.parent else 0
        node.cyclic = root.cyclic
        # A queue can only use what it lists, but a cohort passes on anything that the tree has.
        keys = node.subtree if node.is_queue else root.subtree
        node.potential = {key: _potential(node, key) for key in keys}


def _add_up_quota(node: ResourceNode, lending_limits: bool) -> None:
    """Mirrors `updateCohortResourceNode` and `accumulateFromChild`."""
    for group in node.spec.groups:
        for flavor in group.flavors:
            for resource, quota in flavor.quotas.items():
                node.quotas[flavor.name, resource] = quota
    node.subtree = {key: quota.nominal for key, quota in node.quotas.items()}
    for child in node.children:
        node.height = max(node.height, child.height + 1)
        for key, amount in child.subtree.items():
            lent = amount - child.guaranteed.get(key, 0)
            node.subtree[key] = node.subtree.get(key, 0) + lent
    for key, quota in node.quotas.items():
        if lending_limits and quota.lending_limit is not None:
            node.guaranteed[key] = max(0, node.subtree[key] - quota.lending_limit)
        if quota.borrowing_limit is not None:
            node.ceilings[key] = node.subtree[key] + quota.borrowing_limit


def _potential(node: ResourceNode, key: FlavorResource) -> int:
    """What the node could hold if nobody else used anything. Mirrors `potentialAvailable`."""
    if node.parent is None:
        return node.subtree.get(key, 0)
    reachable = node.guaranteed.get(key, 0) + node.parent.potential.get(key, 0)
    return min(reachable, node.ceilings.get(key, reachable))
