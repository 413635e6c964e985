"""What each queue and cohort uses, and the quota arithmetic that follows from it.

Kueue has this arithmetic in pkg/cache/scheduler/resource_node.go. Every search for victims calls it for every
candidate, so the busiest methods use plain loops and comparisons, which take half the time of `any` and `max`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Self

from ...terms import FlavorResource, Use
from .tree import ResourceNode


class Ledger:
    """The use of every node. Whoever tries out a removal or an admission does so on a copy."""

    __slots__ = ("_used",)

    def __init__(self) -> None:
        self._used: defaultdict[ResourceNode, Use] = defaultdict(dict)

    def copy(self) -> Self:
        duplicate = type(self)()
        for node, use in self._used.items():
            duplicate._used[node] = use.copy()
        return duplicate

    def add(self, queue: ResourceNode, use: Use, sign: int = 1) -> None:
        """Charges a queue and its ancestors. Mirrors `addUsage` and `removeUsage`.

        A node's guaranteed quota was never lent to its parent, so the parent is charged only for the use beyond it.
        """
        used_by, lineage = self._used, queue.lineage
        for key, change in use.items():
            change *= sign
            for node in lineage:
                used = used_by[node]
                before = used.get(key, 0)
                after = used[key] = before + change
                if node.guaranteed and (floor := node.guaranteed.get(key)) is not None:
                    change = (after if after > floor else floor) - (before if before > floor else floor)

    def remove(self, queue: ResourceNode, use: Use) -> None:
        self.add(queue, use, -1)

    def use(self, node: ResourceNode) -> Use:
        return self._used[node]

    def used(self, node: ResourceNode, key: FlavorResource) -> int:
        return self._used[node].get(key, 0)

    def borrowed(self, node: ResourceNode, key: FlavorResource) -> int:
        """How much the node uses beyond its quota. A root has nobody to borrow from."""
        return max(0, self.used(node, key) - node.subtree.get(key, 0)) if node.parent else 0

    def borrows(self, node: ResourceNode, keys: Iterable[FlavorResource]) -> bool:
        """Whether the node uses more than its quota of any of these. The opposite of `IsWithinNominalInResources`."""
        used, quota = self._used[node], node.subtree
        for key in keys:  # noqa: SIM110
            if used.get(key, 0) > quota.get(key, 0):
                return True
        return False

    def all_borrow(self, nodes: Iterable[ResourceNode], keys: Collection[FlavorResource]) -> bool:
        for node in nodes:  # noqa: SIM110
            if not self.borrows(node, keys):
                return False
        return True

    def holds(self, node: ResourceNode, request: Use) -> bool:
        """Whether the node's own quota covers the request on top of its use. Mirrors `QuantitiesFitInQuota`.

        That does not make the request fit, since others may have borrowed the quota.
        """
        used, quota = self._used[node], node.subtree
        for key, amount in request.items():  # noqa: SIM110
            if used.get(key, 0) + amount > quota.get(key, 0):
                return False
        return True

    def headroom(self, node: ResourceNode, key: FlavorResource) -> int:
        """The unused part of the node's guaranteed quota, which nobody else can take. Mirrors `LocalAvailable`."""
        return max(0, node.guaranteed.get(key, 0) - self.used(node, key))

    def available(self, queue: ResourceNode, key: FlavorResource, limits: bool = True) -> int:
        """How much more the queue can take, with or without regard to borrowing `limits`. Mirrors `available`.

        What is free at the root is handed down to the queue. On the way it can be below zero, as after a quota was
        lowered, and that debt counts against the headroom further down. So only the result is clamped.
        """
        root = queue.root
        free = root.subtree.get(key, 0) - self._used[root].get(key, 0)
        free = self._handed_down(free, queue.lineage[-2::-1], key, limits)
        return free if free > 0 else 0

    def available_in_tree(self, root: ResourceNode, key: FlavorResource) -> dict[ResourceNode, int]:
        """What `available` gives for each of its nodes."""
        free = {root: root.subtree.get(key, 0) - self.used(root, key)}
        for node in root.walk():
            if node.parent:
                free[node] = self._handed_down(free[node.parent], [node], key)
        return {node: max(0, amount) for node, amount in free.items()}

    def _handed_down(self, free: int, path: Iterable[ResourceNode], key: FlavorResource, limits: bool = True) -> int:
        for node in path:
            used = self._used[node].get(key, 0)
            guaranteed = node.guaranteed.get(key, 0)
            if limits and key in node.ceilings:
                most_from_parent = node.ceilings[key] - (used if used > guaranteed else guaranteed)
                if most_from_parent < free:
                    free = most_from_parent
            if guaranteed > used:
                free += guaranteed - used
        return free

    def fits(self, queue: ResourceNode, request: Use, borrowing: bool = True) -> bool:
        """Whether there is quota for the request."""
        if not (borrowing or self.holds(queue, request)):
            return False
        for key, amount in request.items():  # noqa: SIM110
            if amount > self.available(queue, key):
                return False
        return True

    def lender(self, queue: ResourceNode, key: FlavorResource, amount: int) -> ResourceNode | None:
        """The lowest node, from the queue up, whose own quota covers the amount on top of its use."""
        for node in queue.lineage:
            if self.used(node, key) + amount <= node.subtree.get(key, 0):
                return node
            amount -= self.headroom(node, key)
        return None

    def borrow_height(self, queue: ResourceNode, key: FlavorResource, amount: int) -> int:
        """How far up the tree the queue has to reach for this amount. It is 0 if the queue need not borrow.

        Mirrors `FindHeightOfLowestSubtreeThatFits` in pkg/scheduler/preemption/classical/hierarchical_preemption.go.
        """
        lender = self.lender(queue, key, amount) or queue.root
        return lender.height
