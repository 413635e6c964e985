"""The cohort trees, and the quota arithmetic that does not depend on use."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ....events.facts.kueue.queues import CohortConfigured, Policy, QueueConfigured, QuotaConfigured
from ....events.facts.values import Quota
from ...terms import FlavorResource, Use

_NO_QUOTA = Quota()


@dataclass(eq=False, slots=True)
class ResourceNode:
    """A ClusterQueue or a cohort. `Forest` fills it in, and it does not change afterwards."""

    spec: QuotaConfigured
    implicit: bool = False  # a cohort that is only a name
    parent: "ResourceNode | None" = None
    children: list["ResourceNode"] = field(default_factory=list["ResourceNode"])
    lineage: tuple["ResourceNode", ...] = ()  # itself first, its root last
    height: int = 0
    cyclic: bool = False  # Kueue leaves such a tree out of scheduling.
    quotas: dict[FlavorResource, Quota] = field(default_factory=dict[FlavorResource, Quota])
    subtree: Use = field(default_factory=Use)  # its own quota and what its children lend
    guaranteed: Use = field(default_factory=Use)  # what its lending limit keeps back
    potential: Use = field(default_factory=Use)  # the most that it could ever hold

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def root(self) -> "ResourceNode":
        return self.lineage[-1]

    @property
    def is_queue(self) -> bool:
        return isinstance(self.spec, QueueConfigured)

    @property
    def policy(self) -> Policy:
        return self.spec.policy if isinstance(self.spec, QueueConfigured) else Policy()

    def quota(self, key: FlavorResource) -> Quota:
        return self.quotas.get(key, _NO_QUOTA)

    def walk(self) -> Iterator["ResourceNode"]:
        """Itself and all below it, parents first."""
        stack: list[ResourceNode] = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)


class Forest:
    def __init__(self, specs: Iterable[QuotaConfigured], lending_limits: bool = True) -> None:
        nodes = [ResourceNode(spec) for spec in sorted(specs, key=lambda spec: spec.name)]
        self.queues = {node.name: node for node in nodes if node.is_queue}
        self.cohorts = {node.name: node for node in nodes if not node.is_queue}
        for node in nodes:
            self._attach(node)
        tops = (node for node in (*self.cohorts.values(), *self.queues.values()) if node.parent is None)
        self.roots = sorted(tops, key=lambda node: node.name)
        for root in self.roots:
            _measure(list(root.walk()), lending_limits)

    def _attach(self, node: ResourceNode) -> None:
        if (name := node.spec.parent) is None:
            return
        if name not in self.cohorts:
            self.cohorts[name] = ResourceNode(CohortConfigured(name=name), implicit=True)
        top = parent = self.cohorts[name]
        while top.parent:
            top = top.parent
        if top is node:
            node.cyclic = True
        else:
            node.parent = parent
            parent.children.append(node)


def sides(one: ResourceNode, other: ResourceNode) -> tuple[ResourceNode, ResourceNode]:
    """For two queues of one tree, the children of their lowest common ancestor that lead to each."""
    pairs = zip(reversed(one.lineage), reversed(other.lineage), strict=False)
    return next(((left, right) for left, right in pairs if left is not right), (one, other))


def _measure(parents_first: list[ResourceNode], lending_limits: bool) -> None:
    for node in reversed(parents_first):
        _add_up(node, lending_limits)
    root = parents_first[0]
    for node in parents_first:
        node.lineage = (node, *node.parent.lineage) if node.parent else (node,)
        node.cyclic = root.cyclic
        keys = node.subtree if node.is_queue else root.subtree
        node.potential = {key: _potential(node, key) for key in keys}


def _add_up(node: ResourceNode, lending_limits: bool) -> None:
    flavors = (flavor for group in node.spec.groups for flavor in group.flavors)
    node.quotas = {(flavor.name, name): quota for flavor in flavors for name, quota in flavor.quotas.items()}
    node.subtree = {key: quota.nominal for key, quota in node.quotas.items()}
    for child in node.children:
        node.height = max(node.height, child.height + 1)
        for key, amount in child.subtree.items():
            node.subtree[key] = node.subtree.get(key, 0) + amount - child.guaranteed.get(key, 0)
    for key, quota in node.quotas.items():
        if lending_limits and quota.lending_limit is not None:
            node.guaranteed[key] = max(0, node.subtree[key] - quota.lending_limit)


def _potential(node: ResourceNode, key: FlavorResource) -> int:
    own = node.subtree.get(key, 0)
    if node.parent is None:
        return own
    reachable = node.guaranteed.get(key, 0) + node.parent.potential.get(key, 0)
    limit = node.quota(key).borrowing_limit
    return reachable if limit is None else min(reachable, own + limit)
