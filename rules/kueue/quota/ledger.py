"""What each node of a tree uses, and the quota arithmetic that follows from it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Self

from ...terms import FlavorResource, Use
from .tree import ResourceNode


class Ledger:
    """A search for victims works on a copy of its own."""

    __slots__ = ("_used",)

    def __init__(self) -> None:
        self._used: defaultdict[ResourceNode, Use] = defaultdict(dict)

    def copy(self) -> Self:
        twin = type(self)()
        for node, use in self._used.items():
            twin._used[node] = use.copy()
        return twin

    def add(self, queue: ResourceNode, use: Use, sign: int = 1) -> None:
        """A parent is charged only for what passes its child's guaranteed quota."""
        path = [(self._used[node], node.guaranteed) for node in queue.lineage]
        for key, change in use.items():
            change *= sign
            for used, guaranteed in path:
                before = used.get(key, 0)
                after = used[key] = before + change
                if key in guaranteed:
                    kept = guaranteed[key]
                    change = (after if after > kept else kept) - (before if before > kept else kept)

    def remove(self, queue: ResourceNode, use: Use) -> None:
        self.add(queue, use, -1)

    def use(self, node: ResourceNode) -> Use:
        return self._used[node]

    def used(self, node: ResourceNode, key: FlavorResource) -> int:
        return self._used[node].get(key, 0)

    def borrowed(self, node: ResourceNode, key: FlavorResource) -> int:
        return max(0, self.used(node, key) - node.subtree.get(key, 0)) if node.parent else 0

    def borrows(self, node: ResourceNode, keys: Iterable[FlavorResource]) -> bool:
        """Using exactly one's quota is not borrowing."""
        used, quota = self._used[node], node.subtree
        for key in keys:  # noqa: SIM110 (a generator would double the time of a search)
            if used.get(key, 0) > quota.get(key, 0):
                return True
        return False

    def holds(self, node: ResourceNode, request: Use) -> bool:
        """Whether the node has room for this without borrowing."""
        return all(self.used(node, key) + amount <= node.subtree.get(key, 0) for key, amount in request.items())

    def headroom(self, node: ResourceNode, key: FlavorResource) -> int:
        return max(0, node.guaranteed.get(key, 0) - self.used(node, key))

    def available(self, queue: ResourceNode, key: FlavorResource, limits: bool = True) -> int:
        """On the way down this can be below zero, after a quota was lowered. Only the result is clamped."""
        root = queue.lineage[-1]
        free = root.subtree.get(key, 0) - self._used[root].get(key, 0)
        for node in queue.lineage[-2::-1]:
            used, kept = self._used[node].get(key, 0), node.guaranteed.get(key, 0)
            if limits and (limit := node.quota(key).borrowing_limit) is not None:
                free = min(free, node.subtree[key] - max(used, kept) + limit)
            if kept > used:
                free += kept - used
        return max(0, free)

    def fits(self, queue: ResourceNode, request: Use, borrowing: bool = True) -> bool:
        for key, amount in request.items():
            if amount > self.available(queue, key):
                return False
        return borrowing or self.holds(queue, request)

    def lender(self, queue: ResourceNode, key: FlavorResource, amount: int) -> ResourceNode | None:
        """The lowest node, from the queue up, that has room for the request within its own quota."""
        for node in queue.lineage:
            if self.used(node, key) + amount <= node.subtree.get(key, 0):
                return node
            amount -= self.headroom(node, key)
        return None

    def borrow_height(self, queue: ResourceNode, key: FlavorResource, amount: int) -> int:
        return (self.lender(queue, key, amount) or queue.root).height
